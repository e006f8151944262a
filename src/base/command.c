#include "base/command.h"

#include "base/harmless.h"
#include "base/hash.h"
#include "base/system.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

struct words {
    size_t size;
    bool is_whole;
    struct argument_place place;
    char bytes[LONGEST_INVOCATION], masked[LONGEST_INVOCATION];
};

/* Half of a word may be half of a secret that no longer looks like one, so it is left out. */
static struct words *read_words(pid_t pid, const char *own_folder) {
    struct words *words = malloc(sizeof *words);
    if (!words) return NULL;
    words->size = read_process_file(pid, "cmdline", words->bytes, sizeof words->bytes);
    words->is_whole = words->size < sizeof words->bytes - 1;
    while (!words->is_whole && words->size && words->bytes[words->size - 1]) words->size--;
    char folder[32];
    snprintf(folder, sizeof folder, "/proc/%d/cwd", pid);
    words->place = (struct argument_place){.folder = open(pid == SELF ? own_folder : folder, O_PATH | O_CLOEXEC)};
    return words;
}

static void free_words(struct words *words) {
    if (words && words->place.folder >= 0) close(words->place.folder);
    free(words);
}

/* Leaves the word, masked, in words->masked. Begin with NULL. */
static const char *next_word(struct words *words, const char *previous) {
    const char *word = previous ? previous + strlen(previous) + 1 : words->bytes;
    if (word >= words->bytes + words->size) return NULL;
    keep_harmless_argument(words->masked, sizeof words->masked, word, &words->place);
    return word;
}

void process_command(pid_t pid, const char *own_folder, char *text, size_t capacity) {
    struct words *words = read_words(pid, own_folder);
    size_t used = 0;
    *text = '\0';
    for (const char *word = NULL; words && used < capacity && (word = next_word(words, word));)
        used += (size_t)snprintf(text + used, capacity - used, "%s%s", used ? " " : "", words->masked);
    free_words(words);
}

static bool add_item(char *list, size_t *used, const char *item) {
    size_t room = LONGEST_INVOCATION - 1 - *used;
    size_t length = (size_t)snprintf(list + *used, room, "%zu:%s", strlen(item), item);
    if (length < room) *used += length;
    list[*used] = '\0';
    return length < room;
}

/* Not /proc/self/exe, which has followed the link by which Python finds its virtual environment. For a script the
 * kernel puts its interpreter first among the words. */
static void find_program(char path[PATH_MAX], const char *first_word, const char *folder) {
    const char *program = strchr(first_word, '/') ? first_word : (const char *)getauxval(AT_EXECFN);
    if (!program) program = first_word;
    bool is_absolute = *program == '/';
    if (snprintf(path, PATH_MAX, "%s%s%s", is_absolute ? "" : folder, is_absolute ? "" : "/", program) >= PATH_MAX)
        *path = '\0';
}

char *own_invocation(const char *folder) {
    struct words *words = read_words(SELF, folder);
    char *list = words ? malloc(LONGEST_INVOCATION) : NULL, program[PATH_MAX];
    if (list) {
        size_t used = 0;
        const char *word = next_word(words, NULL);
        find_program(program, word ? words->masked : "", folder);
        bool fits = add_item(list, &used, folder) && add_item(list, &used, program);
        for (; fits && word; word = next_word(words, word)) fits = add_item(list, &used, words->masked);
        if (fits && words->is_whole) memcpy(list + used, ".", 2);
    }
    free_words(words);
    return list;
}

bool take_invocation_item(const char **at, const char **item, size_t *length) {
    char *colon;
    *length = strtoul(*at, &colon, 10);
    if (colon == *at || *colon != ':' || strnlen(colon + 1, *length) < *length) return false;
    *item = colon + 1;
    *at = *item + *length;
    return true;
}

static bool is_masked(const char *item, size_t length) {
    size_t mask = strlen(SECRET_MASK);
    return length >= mask && memcmp(item + length - mask, SECRET_MASK, mask) == 0;
}

static bool has_same_file_name(const char *word, const char *item, size_t length) {
    const char *slash = memrchr(item, '/', length), *name = slash ? slash + 1 : item;
    return strlen(basename(word)) == (size_t)(item + length - name) &&
           memcmp(basename(word), name, strlen(basename(word))) == 0;
}

/* Shims and the lines after #! change how a command begins. So the tail starts with the name of the program or script
 * that comes before the first option or masked word. */
const char *find_unmasked_tail(const char *invocation, const char *words, size_t size) {
    enum { FIRST_WORD = 2 }; /* after the folder and the program */
    const char *at = invocation, *first = NULL, *item;
    size_t count = 0, length, index = 0;
    bool has_begun = false;
    for (const char *before = at; take_invocation_item(&at, &item, &length); before = at, index++, count++) {
        has_begun |= index > FIRST_WORD && (*item == '-' || is_masked(item, length));
        if (index >= FIRST_WORD && !has_begun) first = before, count = 0;
    }
    const char *tail = words + size;
    if (!first || *at != '.' || !size || tail[-1]) return NULL;
    for (; count; count--) {
        if (tail == words) return NULL;
        for (tail--; tail > words && tail[-1];) tail--;
    }
    for (const char *word = tail; take_invocation_item(&first, &item, &length); word += strlen(word) + 1) {
        bool agrees = is_masked(item, length) ? strncmp(word, item, length - strlen(SECRET_MASK)) == 0
                      : word == tail          ? has_same_file_name(word, item, length)
                                              : strlen(word) == length && memcmp(word, item, length) == 0;
        if (!agrees) return NULL;
    }
    return tail;
}

bool private_command_path(char path[PATH_MAX], uint64_t launch, const char *invocation) {
    const char *state = getenv("XDG_STATE_HOME"), *root = state && *state == '/' ? state : getenv("HOME");
    return root && *root == '/' &&
           snprintf(path, PATH_MAX, "%s%s/vramtrace/commands/%016" PRIx64 "-%016" PRIx64, root,
                    root == state ? "" : "/.local/state", launch,
                    hash_bytes(invocation, strlen(invocation))) < PATH_MAX;
}

bool is_private_commands_name(const char *name) { return strspn(name, "0123456789abcdef-") == 33 && !name[33]; }
