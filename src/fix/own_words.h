/* Words that the user has for the job's command, through --try or a template for --vary. */
#ifndef VRAMTRACE_FIX_OWN_WORDS_H
#define VRAMTRACE_FIX_OWN_WORDS_H

#include "fix/runner.h"

/* Exits unless they can be split as a shell would. */
void check_own_words(const char *flag, const char *words);

static inline bool is_template(const char *vary) { return vary && strstr(vary, "{}"); }

/* A new string, with the value for each {}. */
char *filled_template(const char *template, uint64_t value);

const struct candidate *with_own_words(struct trial_runner *, const struct candidate *base, const char *words);

#endif
