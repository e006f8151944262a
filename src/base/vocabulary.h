/* Words that are known to be no secret. Each function takes one in lower case. */
#ifndef VRAMTRACE_BASE_VOCABULARY_H
#define VRAMTRACE_BASE_VOCABULARY_H

#include <stdbool.h>

/* The list has a space around each word. */
bool is_listed(const char *list, const char *word);

bool is_switch_word(const char *word);
bool is_common_word(const char *word);

#endif
