/* A job with all that it starts, whatever sessions and process groups they make. Above them stands a keeper, which
 * rules on their system calls and ends them all: when the job ends, when it is told to, or when its own parent dies. */
#ifndef VRAMTRACE_TRIAL_FAMILY_H
#define VRAMTRACE_TRIAL_FAMILY_H

#include "launch/filter.h"

struct keeper {
    pid_t parent;
    int lifeline; /* held open until the family is gone */
    int (*judge)(const struct question *);
    void (*tidy_up)(void);
};

/* This process becomes the keeper, and will exit as the job does. The call returns in its child, with the socket for
 * install_asking_filter, or else with -1. */
int begin_family(const struct keeper *);

/* For the judge. */
bool is_in_family(pid_t);

/* For the keeper's parent, which may have reaped it already. It waits until they are gone. */
void end_family(pid_t keeper);

#endif
