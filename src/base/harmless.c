#include "base/harmless.h"

#include "base/vocabulary.h"

#include <string.h>
#include <unistd.h>

#define DIGITS "0123456789"
#define SPACES " \t\r\n"

enum { MOST_DIGITS = 15, MOST_LONE_LETTERS = 3, LONGEST_LINE = 4096, LONGEST_NAME = 256 };

/* The last word of an option whose value is a name that the user chose, or one of a program's own choices. */
static const char naming_options[] =
    " m module name names model arch architecture backbone encoder decoder tokenizer dataset data split subset task "
    "config cfg path dir directory folder file root output out checkpoint ckpt resume weights type mode method "
    "strategy backend optimizer optim opt scheduler precision dtype device accelerator format quantization "
    "implementation loss metric activation project experiment exp column col field language lang env variant ";
/* Before `key`, which then names a column. */
static const char column_kinds[] =
    " batch text input output label labels target source prompt answer question response image video audio caption "
    "context content message messages chosen rejected column sort group metric monitor sample cell layer ";

struct writer {
    char *text;
    size_t capacity, used;
};

static struct writer begin_writing(char *text, size_t capacity) {
    *text = '\0';
    return (struct writer){text, capacity, 0};
}

static void put(struct writer *writer, const char *start, const char *end) {
    writer->used = append_within(writer->text, writer->capacity, writer->used, start, (size_t)(end - start));
}

static void put_mask(struct writer *writer) {
    static const char mask[] = SECRET_MASK;
    put(writer, mask, mask + strlen(mask));
}

static bool has_any(const char *start, const char *end, const char *letters) {
    for (; start < end; start++)
        if (strchr(letters, *start)) return true;
    return false;
}

static bool is_ascii(const char *start, const char *end) {
    while (start < end && !(*start & 0x80)) start++;
    return start == end;
}

/* Made of common words, numbers and signs, with too few digits and lone letters to be a key or a password. */
static bool is_common(const char *start, const char *end) {
    unsigned digits = 0, lone_letters = 0;
    for (const char *at = start; at < end; at++) digits += *at >= '0' && *at <= '9';
    char part[LONGEST_PART];
    for (const char *at = start; take_part(&at, end, part);)
        if (part[1] ? !is_common_word(part) : ++lone_letters > MOST_LONE_LETTERS) return false;
    return digits <= MOST_DIGITS && is_ascii(start, end) && !has_any(start, end, "@");
}

/* No list can have every name. One that a person made up is at least not a key, an address or a sentence. */
static bool is_plain_name(const char *start, const char *end) {
    return end - start <= LONGEST_NAME && !has_any(start, end, SPACES "@?&=\"'{}$!%#*") &&
           !memmem(start, (size_t)(end - start), "://", 3) && !looks_random(start, end);
}

static bool is_spelled(const char *start, const char *end, const char *spelled) {
    return memmem(spelled, strlen(spelled), start, (size_t)(end - start)) && !looks_random(start, end);
}

/* People write a comment's words in letters alone. */
static bool is_prose(const char *start, const char *end) {
    return !has_any(start, end, DIGITS "@=") && !looks_random(start, end);
}

/* A NULL `spelled` stands for a comment. Returns whether all was kept. */
static bool put_words(struct writer *writer, const char *text, const char *end, const char *spelled) {
    bool is_whole = true, was_masked = false, follows_secrets_name = false;
    for (const char *gap = text, *start, *stop; gap < end; gap = stop) {
        for (start = gap; start < end && strchr(SPACES, *start);) start++;
        for (stop = start; stop < end && !strchr(SPACES, *stop);) stop++;
        bool is_kept =
            start == stop ||
            (!follows_secrets_name &&
             (is_common(start, stop) || (spelled ? is_spelled(start, stop, spelled) : is_prose(start, stop))));
        if (is_kept || !was_masked) put(writer, gap, is_kept ? stop : start);
        if (!is_kept && !was_masked) put_mask(writer);
        follows_secrets_name = start < stop && (!is_kept || strchr(":=", stop[-1])) && names_a_secret(start, stop);
        is_whole &= is_kept;
        was_masked = !is_kept;
    }
    return is_whole;
}

size_t keep_harmless_text(char *kept, size_t capacity, const char *text, const char *spelled) {
    struct writer writer = begin_writing(kept, capacity);
    put_words(&writer, text, text + strlen(text), spelled);
    return writer.used;
}

static bool is_common_text(const char *start, const char *end) {
    struct writer nowhere = begin_writing((char[1]){0}, 1);
    return put_words(&nowhere, start, end, "");
}

/* A pattern for einsum, or a key in square brackets, is code. */
static bool is_harmless_string(const char *line, const char *start, const char *end) {
    bool is_pattern = memmem(start, (size_t)(end - start), "->", 2);
    bool is_key = start - line > 1 && start[-2] == '[' && *end && end[1] == ']' && is_plain_name(start, end);
    return is_common_text(start, end) || ((is_pattern || is_key) && !looks_random(start, end));
}

size_t keep_harmless_code(char *kept, size_t capacity, const char *line) {
    char code[LONGEST_LINE];
    mask_secrets(code, sizeof code, line, IN_CODE);
    struct writer writer = begin_writing(kept, capacity);
    for (const char *at = code, *sign, *end; *at; at = end) {
        sign = at + strcspn(at, "\"'#");
        end = *sign == '#' ? sign + strlen(sign) : *sign ? closing_quote(sign) : sign;
        put(&writer, at, sign + (*sign != '\0'));
        if (!*sign) break;
        if (*sign == '#')
            put_words(&writer, sign + 1, end, NULL);
        else if (is_harmless_string(code, sign + 1, end))
            put(&writer, sign + 1, end);
        else
            put_mask(&writer);
        if (*end) put(&writer, end, end + 1), end++;
    }
    return writer.used;
}

static bool takes_a_name(const char *option, const char *end) {
    char before[LONGEST_PART] = "", last[LONGEST_PART] = "", part[LONGEST_PART];
    while (take_part(&option, end, part)) {
        memcpy(before, last, LONGEST_PART);
        memcpy(last, part, LONGEST_PART);
    }
    return is_listed(naming_options, last) || (is_listed(" key keys ", last) && is_listed(column_kinds, before));
}

/* The option is empty if there is none. */
static bool is_harmless_value(const char *value, const char *option, const char *option_end, bool is_first,
                              int folder) {
    const char *end = value + strlen(value);
    if (is_switch(value, (size_t)(end - value)) || faccessat(folder, value, F_OK, 0) == 0) return true;
    if (names_a_secret(option, option_end)) return false;
    return is_common_text(value, end) || (is_first && takes_a_name(option, option_end) && is_plain_name(value, end));
}

static bool is_option(const char *word) { return word[0] == '-' && word[1] && !strchr(DIGITS ".", word[1]); }

/* A value may be joined to a short option, as in -pPASSWORD. */
static bool is_harmless_name(const char *start, const char *end) {
    enum { LONGEST_SHORT_OPTION = 5 };
    bool is_short = start[0] == '-' && start[1] != '-';
    return is_short ? end - start <= LONGEST_SHORT_OPTION || is_common(start, end) : is_plain_name(start, end);
}

size_t keep_harmless_argument(char *kept, size_t capacity, const char *word, struct argument_place *place) {
    struct writer writer = begin_writing(kept, capacity);
    const char *end = word + strlen(word), *sign = strchrnul(word, '='), *option = place->option ? place->option : "";
    const char *option_end = option + strlen(option);
    bool is_first = place->follows_option, is_program = !place->index++;
    bool may_be_secret = names_a_secret(option, option_end) && (is_option(word) ? is_first && word[1] != '-' : true);
    bool has_name = (is_option(word) || (*sign && sign[1] && sign[1] != '=')) && !may_be_secret &&
                    faccessat(place->folder, word, F_OK, 0) != 0 && is_harmless_name(word, sign);
    if (has_name && is_option(word)) place->option = *sign ? NULL : word;
    place->follows_option = has_name && !*sign;
    if (has_name) put(&writer, word, sign + (*sign != '\0'));
    const char *value = has_name ? sign + (*sign != '\0') : word;
    if (has_name ? is_harmless_value(value, word, sign, true, place->folder)
                 : (is_program && is_plain_name(word, end)) ||
                       is_harmless_value(word, option, option_end, is_first, place->folder))
        put(&writer, value, end);
    else
        put_mask(&writer);
    return writer.used;
}
