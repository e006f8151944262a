/* Which failure or error a process ended on. The way that it ended decides that, and most of all its exception. */
#ifndef VRAMTRACE_PASSES_ENDING_H
#define VRAMTRACE_PASSES_ENDING_H

#include "passes/incidents.h"

/* Marks the incident that it ended on as raised, and those that it got past as overcome. It needs the places. */
void judge_ending(struct process *);

/* What a process that ended badly, or is still running, ended on. */
struct ending_incidents {
    const struct incident *cause; /* the failure, or the first error; NULL if there is none */
    const struct incident *last;
};

struct ending_incidents find_ending_incidents(const struct process *);

bool was_stopped_from_outside(const struct process *);

#endif
