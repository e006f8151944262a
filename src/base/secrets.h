/* Hides what looks like a secret, in text that is only shown, such as a trial's error. What is stored goes through
 * harmless.h, which trusts far less. Safe inside the job: no allocation. */
#ifndef VRAMTRACE_BASE_SECRETS_H
#define VRAMTRACE_BASE_SECRETS_H

#include <stdbool.h>
#include <stddef.h>

#define SECRET_MASK "***"

enum secret_setting {
    IN_COMMAND, /* words joined by spaces, or a shell's script */
    IN_WORD,    /* one argument, so a value may hold spaces */
    IN_CODE,    /* only quoted values are secrets */
};

/* Each writes a string, cut to the capacity, and returns its length. The text is masked before it is cut. */
size_t mask_secrets(char *masked, size_t capacity, const char *text, enum secret_setting);
size_t mask_argument(char *masked, size_t capacity, const char *word, const char *previous_word);

bool names_a_secret(const char *name, const char *end);
bool looks_random(const char *start, const char *end);

/* Empty, or a word such as true. */
bool is_switch(const char *value, size_t length);

/* Reads the next run of letters, in lower case. camelCase is two. */
enum { LONGEST_PART = 24 };
bool take_part(const char **at, const char *end, char part[LONGEST_PART]);

/* The quote that closes this one, or else the end of the text. */
const char *closing_quote(const char *quote);

/* Returns the new length. */
size_t append_within(char *text, size_t capacity, size_t used, const char *more, size_t length);

#endif
