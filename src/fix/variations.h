/* `fit` on a job that is changed first: with some remedies, or with one setting as large as will fit. */
#ifndef VRAMTRACE_FIX_VARIATIONS_H
#define VRAMTRACE_FIX_VARIATIONS_H

#include "fix/sizing.h"

/* The kind of change for a name that --with takes, or NULL. */
const char *kind_of_remedy(const char *name);
extern const char remedy_names[];

/* The remedies are kinds, up to a NULL. It exits if one does not suit the job. */
struct sizing size_variation(struct trial_runner *, struct fit_question *, char *const *command,
                             const char *const *remedies);
/* The command as it is. */
struct sizing size_command(struct trial_runner *, struct fit_question *, char **command);

#endif
