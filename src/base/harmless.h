/* Keeps what is known to be harmless of the job's own text, and puts SECRET_MASK for the rest. This decides what a
 * trace stores. Safe inside the job: no allocation. Each writes a string, cut to the capacity, and returns its length.
 */
#ifndef VRAMTRACE_BASE_HARMLESS_H
#define VRAMTRACE_BASE_HARMLESS_H

#include "base/secrets.h"

/* Common words, numbers, and the plain words of `spelled`: text that the job's source has as it is. */
size_t keep_harmless_text(char *kept, size_t capacity, const char *text, const char *spelled);

/* For a line of source. Its code is kept, and only its strings and comments are checked. */
size_t keep_harmless_code(char *kept, size_t capacity, const char *line);

/* Where in a command a word stands. Begin with only the folder set. */
struct argument_place {
    int folder; /* open, or AT_FDCWD: a word that names a file from there is harmless */
    size_t index;
    const char *option; /* the last one, or NULL */
    bool follows_option;
};

size_t keep_harmless_argument(char *kept, size_t capacity, const char *word, struct argument_place *);

#endif
