#include "base/secrets.h"

#include "base/vocabulary.h"

#include <string.h>

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
#define NAME_LETTERS LOWER UPPER DIGITS "_-."
#define SPACES " \t\r\n"
#define QUOTES "\"'"

enum { SHORTEST_RANDOM_RUN = 16 };

/* Lists have a space around each word. */
static const char secret_endings[] = " password passwd passphrase secret secrets token apikey accesskey secretkey "
                                     "privatekey credential credentials authorization cookie webhook ";
static const char secret_words[] = " key keys pass pw pwd pin otp auth pat sig signature bearer jwt dsn ";
static const char secret_anywhere[] = " password passwd passphrase secret ";
static const char pointers[] = " file path dir name id env length len stdin ";
/* Words that make a following "token", "key" or "pass" harmless, as in eos_token, text_key and num_pass. Any other word
 * there may be a service's name. */
static const char harmless_before[] =
    " eos bos eot eod pad unk sep cls mask special placeholder initializer start end stop next first second last per "
    "max min num n new single multi forward backward text input output label target source prompt answer question "
    "response image video audio caption context content message messages chosen rejected column json sort group cache "
    "metric monitor primary partition no batch labels sample cell layer ";
static const char *const known_prefixes[] = {"hf_",    "sk-",   "ghp_",  "gho_", "ghs_", "github_pat_",
                                             "glpat-", "xoxb-", "xoxp-", "AKIA", "AIza", "wandb_v1_"};

static bool is_one_of(char letter, const char *letters) { return letter && strchr(letters, letter); }

bool take_part(const char **at, const char *end, char part[LONGEST_PART]) {
    while (*at < end && !is_one_of(**at, LOWER UPPER)) ++*at;
    size_t length = 0;
    for (bool was_lower = false; *at < end && is_one_of(**at, was_lower ? LOWER : LOWER UPPER); ++*at) {
        bool ends_acronym = length > 1 && is_one_of(**at, UPPER) && *at + 1 < end && is_one_of((*at)[1], LOWER);
        if (ends_acronym) break;
        was_lower = is_one_of(**at, LOWER);
        if (length == LONGEST_PART - 1) memmove(part, part + 1, --length);
        part[length++] = (char)(**at | ('a' - 'A'));
    }
    part[length] = '\0';
    return length;
}

bool names_a_secret(const char *name, const char *end) {
    char before[LONGEST_PART] = "", last[LONGEST_PART] = "", part[LONGEST_PART];
    bool has_secret_part = false;
    while (take_part(&name, end, part)) {
        memcpy(before, last, LONGEST_PART);
        memcpy(last, part, LONGEST_PART);
        has_secret_part |= is_listed(secret_anywhere, part);
    }
    if (has_secret_part) return !is_listed(pointers, last);
    if (is_listed(harmless_before, before)) return false;
    for (const char *ending = last; *ending; ending++)
        if (is_listed(secret_endings, ending)) return true;
    return is_listed(secret_words, last);
}

bool is_switch(const char *value, size_t length) {
    char word[LONGEST_PART];
    const char *at = value;
    return !length || (take_part(&at, value + length, word) && strlen(word) == length && is_switch_word(word));
}

struct span {
    const char *start;
    size_t length; /* zero if there is no secret */
};

const char *closing_quote(const char *quote) {
    const char *end = quote + 1;
    while (*end && *end != *quote) end += end[0] == '\\' && end[1] ? 2 : 1;
    return end;
}

static struct span quoted_value(const char *quote) {
    return (struct span){quote + 1, (size_t)(closing_quote(quote) - quote - 1)};
}

/* After `--name `, `name=`, `name: `, `"name": ` or `["name"] = `. */
static struct span value_after(const char *name, const char *end, enum secret_setting setting, bool begins_text) {
    const char *sign = end + strspn(end, QUOTES "\\] "), *value = sign + 1;
    bool is_option = *name == '-' && *end == ' ' && setting != IN_CODE && *sign != '=';
    if (is_option)
        value = end;
    else if (!is_one_of(*sign, "=:") || is_one_of(sign[1], ":=") || strncmp(sign, "://", 3) == 0)
        return (struct span){0};
    if (setting == IN_WORD && begins_text && !is_option) return (struct span){value, strlen(value)};
    bool is_spaced = *value == ' ';
    value += strspn(value, " ");
    size_t prefix = strspn(value, setting == IN_CODE ? "rbfu" : "\\");
    if (is_one_of(value[prefix], QUOTES)) return quoted_value(value + prefix);
    if (setting == IN_CODE || (is_spaced && *sign == '=') || strncmp(value, "--", 2) == 0) return (struct span){0};
    if (strncasecmp(value, "Bearer ", 7) == 0 || strncasecmp(value, "Basic ", 6) == 0) value = strchr(value, ' ') + 1;
    bool is_in_query = !begins_text && is_one_of(name[-1], "?&");
    return (struct span){value, strcspn(value, is_in_query ? SPACES QUOTES "&" : SPACES)};
}

/* What stands between :// and @. A password may hold either of / and @. */
static struct span credentials_after(const char *scheme, const char *start) {
    size_t length = strcspn(start, "/" SPACES QUOTES);
    const char *colon = memchr(start, ':', length);
    if (colon && *start != '[' && !memchr(start, '@', length) && colon + 1 + strspn(colon + 1, DIGITS) < start + length)
        length = strcspn(start, SPACES QUOTES);
    const char *at = memrchr(start, '@', length);
    bool is_secret = at && (colon || memmem(scheme, (size_t)(start - scheme), "http", 4));
    return (struct span){start, is_secret ? (size_t)(at - start) : 0};
}

/* A run looks random if it is long, and splits into pieces that are too short for words or into one that is too
 * long. */
static bool is_random_run(const char *start, const char *end) {
    enum { LONGEST_WORD = 15, LONGEST_COMPOUND = 22 };
    size_t length = (size_t)(end - start), pieces = 0, numbers = 0, longest = 0;
    for (const char *at = start; at < end; at++)
        numbers += is_one_of(*at, DIGITS) && (at == start || !is_one_of(at[-1], DIGITS));
    char part[LONGEST_PART];
    for (const char *at = start; take_part(&at, end, part); pieces++)
        if (strlen(part) > longest) longest = strlen(part);
    return length >= SHORTEST_RANDOM_RUN &&
           ((pieces + numbers) * 27 > length * 10 || longest > (numbers ? LONGEST_WORD : LONGEST_COMPOUND));
}

static bool looks_like_a_key(const char *name, const char *end) {
    bool has_prefix = false;
    for (size_t i = 0; i < sizeof known_prefixes / sizeof *known_prefixes; i++)
        has_prefix |= strncmp(name, known_prefixes[i], strlen(known_prefixes[i])) == 0;
    for (size_t run; has_prefix && name < end; name += run + 1)
        if ((run = strspn(name, LOWER UPPER DIGITS)) >= SHORTEST_RANDOM_RUN && strspn(name, LOWER) < run) return true;
    return false;
}

bool looks_random(const char *start, const char *end) {
    for (const char *stop; start < end; start = stop + 1) {
        for (stop = start; stop < end && is_one_of(*stop, LOWER UPPER DIGITS);) stop++;
        if (is_random_run(start, stop) || looks_like_a_key(start, end)) return true;
    }
    return false;
}

static struct span secret_at(const char *name, const char *end, enum secret_setting setting, bool begins_text) {
    if (strncmp(end, "://", 3) == 0) return credentials_after(name, end + 3);
    bool is_in_path = !begins_text && name[-1] == '/'; /* where hashes are usual */
    if (looks_like_a_key(name, end) || (setting != IN_CODE && !is_in_path && looks_random(name, end)))
        return (struct span){name, (size_t)(end - name)};
    if (!names_a_secret(name, end)) return (struct span){0};
    struct span value = value_after(name, end, setting, begins_text);
    return is_switch(value.start, value.length) ? (struct span){0} : value;
}

size_t append_within(char *masked, size_t capacity, size_t used, const char *text, size_t length) {
    if (length > capacity - 1 - used) length = capacity - 1 - used;
    *(char *)mempcpy(masked + used, text, length) = '\0';
    return used + length;
}

size_t mask_secrets(char *masked, size_t capacity, const char *text, enum secret_setting setting) {
    size_t used = 0;
    const char *copied = text, *name = text;
    while (*(name += strcspn(name, NAME_LETTERS))) {
        const char *end = name + strspn(name, NAME_LETTERS);
        struct span secret = secret_at(name, end, setting, name == text);
        name = end;
        if (!secret.length) continue;
        used = append_within(masked, capacity, used, copied, (size_t)(secret.start - copied));
        used = append_within(masked, capacity, used, SECRET_MASK, strlen(SECRET_MASK));
        name = copied = secret.start + secret.length;
    }
    return append_within(masked, capacity, used, copied, strlen(copied));
}

size_t mask_argument(char *masked, size_t capacity, const char *word, const char *previous_word) {
    const char *end = previous_word + strspn(previous_word, NAME_LETTERS);
    bool follows_option = *previous_word == '-' && !*end;
    if (follows_option && names_a_secret(previous_word, end) && strncmp(word, "--", 2) != 0 &&
        !is_switch(word, strlen(word)))
        return append_within(masked, capacity, 0, SECRET_MASK, strlen(SECRET_MASK));
    bool is_script = follows_option && previous_word[1] != '-' && end[-1] == 'c'; /* as in sh -ec */
    return mask_secrets(masked, capacity, word, is_script ? IN_COMMAND : IN_WORD);
}
