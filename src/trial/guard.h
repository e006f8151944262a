/* What a job on trial computes is meaningless, so it may leave nothing behind, send nothing out, and touch neither a
 * real GPU nor another process. */
#ifndef VRAMTRACE_TRIAL_GUARD_H
#define VRAMTRACE_TRIAL_GUARD_H

#include "base/memory.h"

#include <stdbool.h>

struct guard {
    const char *scratch;    /* the job may write there, and it is removed afterwards */
    int lifeline;           /* that waits until this file is closed everywhere */
    ARRAY(char *) writable; /* real paths that the user has allowed */
    bool allows_network;

    bool has_layer; /* its writes succeed, and are thrown away */
    int rules;      /* without that: Landlock's, which deny them; or -1 */
    bool has_filter, asks;
};

/* Chooses the best that the kernel allows. Returns what cannot be guarded, as a new string, or NULL. */
char *raise_guard(struct guard *);

/* Unlike the guard's other gaps, the user cannot consent to this one. */
bool could_reach_gpu(const struct guard *);

/* For a child that is about to run the command, which may be NULL. It becomes the family's keeper, and the call returns
 * in a child of its own, which is bound for good with its descendants. Returns an errno or zero. */
int enter_guard(const struct guard *, char *const *command);

#endif
