/* Where trials run: a scratch folder and a guard. One serves any number of trials, one after another. */
#ifndef VRAMTRACE_TRIAL_SANDBOX_H
#define VRAMTRACE_TRIAL_SANDBOX_H

#include "trial/guard.h"

struct sandbox {
    struct guard guard; /* the caller says what is allowed */
    unsigned trials;
    uint64_t reserve; /* bytes that the latest must leave free */
};

/* Once in a process. The folder goes however that ends.
 * Returns what cannot be guarded, as a new string, or NULL. */
char *open_sandbox(struct sandbox *);

/* A new string: an empty folder for one trial. */
char *new_trial_folder(struct sandbox *);

/* A new string once the trial has written too much, and else NULL. */
char *why_no_room(const struct sandbox *);

/* Sets the variables that keep a job's files in that folder, and its libraries from waiting for a network. */
void point_environment_at(const struct sandbox *, const char *trial_folder);

#endif
