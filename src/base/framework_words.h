/* What a framework says when memory is short. A trace stores a message only from a known opening on, and then only its
 * common words. Each file in frameworks/known may declare one, which is all that the recorder gets of that file. */
#ifndef VRAMTRACE_BASE_FRAMEWORK_WORDS_H
#define VRAMTRACE_BASE_FRAMEWORK_WORDS_H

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

#endif
