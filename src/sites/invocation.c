#include "sites/invocation.h"

#include "base/command.h"
#include "base/secrets.h"
#include "base/system.h"
#include "base/text.h"

#include <string.h>

/* NULL at the end, or at damage. */
static char *take_item(const char **at) {
    const char *item;
    size_t length;
    return take_invocation_item(at, &item, &length) ? format_text("%.*s", (int)length, item) : NULL;
}

struct invocation read_invocation(const struct catalog *catalog, enum property key) {
    const char *at = first_property(catalog, key) ? first_property(catalog, key) : "";
    struct invocation invocation = {.folder = take_item(&at)};
    invocation.program = take_item(&at);
    for (char *word; (word = take_item(&at));) PUSH(invocation.words, word);
    invocation.is_whole = *at == '.';
    return invocation;
}

struct invocation read_whole_invocation(const struct catalog *catalog, enum property key, uint64_t launch) {
    struct invocation invocation = read_invocation(catalog, key);
    const char *stored = first_property(catalog, key);
    char path[PATH_MAX], *words = allocate(LONGEST_INVOCATION, 1);
    size_t size =
        stored && private_command_path(path, launch, stored) ? read_small_file(path, words, LONGEST_INVOCATION) : 0;
    const char *tail = size ? find_unmasked_tail(stored, words, size) : NULL;
    size_t count = 0;
    for (const char *word = tail; word && word < words + size; word += strlen(word) + 1) count++;
    for (size_t i = excess(invocation.words.count, count);
         count <= invocation.words.count && i < invocation.words.count; i++, tail += strlen(tail) + 1) {
        if (!ends_with(invocation.words.items[i], SECRET_MASK)) continue;
        free(invocation.words.items[i]);
        invocation.words.items[i] = format_text("%s", tail);
    }
    free(words);
    return invocation;
}

bool has_masked_words(const struct invocation *invocation) {
    FOR_EACH (word, invocation->words)
        if (*word && ends_with(*word, SECRET_MASK)) return true;
    return false;
}

void free_invocation(struct invocation *invocation) {
    FOR_EACH (word, invocation->words) free(*word);
    free(invocation->words.items);
    free(invocation->folder);
    free(invocation->program);
}
