/* Small things to do with strings. */
#ifndef VRAMTRACE_BASE_TEXT_H
#define VRAMTRACE_BASE_TEXT_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static inline bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool ends_with(const char *text, const char *suffix) {
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

static inline const char *plural(uint64_t count) { return count == 1 ? "" : "s"; }

#define TEXTS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Each takes a list that ends with NULL. */
bool contains_any(const char *text, const char *const *parts);
bool starts_with_any(const char *text, const char *const *prefixes);
bool equals_any(const char *text, const char *const *choices);

/* As do the messages of one error, whose sizes differ from run to run. */
bool differ_only_in_numbers(const char *, const char *);

/* Adds to a heap string, which may be NULL. */
void append_text(char **text, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* New strings, safe to show. Bytes that are not UTF-8 become U+FFFD in the first. In the second they, and whatever
 * the locale's terminal could not print or would obey, become backslash escapes. */
char *valid_utf8(const char *text);
char *printable(const char *text);

/* A new string that a shell reads back as the text. */
char *shell_quoted(const char *text);

/* Cuts the list of parameters off a C++ function's signature. */
void drop_parameters(char *name);

bool locale_is_utf8(void);

#endif
