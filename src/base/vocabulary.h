/* Words that are known to be no secret. Each function takes one in lower case. */
#ifndef VRAMTRACE_BASE_VOCABULARY_H
#define VRAMTRACE_BASE_VOCABULARY_H

#include <stdbool.h>

/* What a framework says when memory is short. A trace stores a message only from a known opening on, and then only its
 * common words. Each file in frameworks/known may declare one, which is all that the recorder gets of that file. */
struct framework_words {
    const char *const *openings; /* ends with NULL */
    const char *words;           /* any others in those messages, with a space around each; or NULL */
};

#define FRAMEWORK_WORDS(...)                                   \
    static const struct framework_words words = {__VA_ARGS__}; \
    static const struct framework_words *const listed_words __attribute__((used, section("framework_words"))) = &words

extern const struct framework_words *const __start_framework_words[], *const __stop_framework_words[]; /* NOLINT */

#define FOR_EACH_FRAMEWORKS_WORDS(name)                                              \
    for (const struct framework_words *const *row_ = __start_framework_words, *name; \
         row_ < __stop_framework_words && (name = *row_); row_++)

/* The list has a space around each word. */
bool is_listed(const char *list, const char *word);

bool is_switch_word(const char *word);
bool is_common_word(const char *word);

#endif
