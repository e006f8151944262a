/* Tells whether a change to a setting has changed the run at all. */
#ifndef VRAMTRACE_FIX_EFFECT_H
#define VRAMTRACE_FIX_EFFECT_H

#include "run/run.h"

/* The sizes of the first blocks that a run's subject got. */
struct allocations {
    uint64_t count, hash;
};

/* Up to its failure, or else to its peak. */
struct allocations allocations_that_count(const struct run *);

bool begins_with_allocations(const struct run *, struct allocations);

/* As far as the shorter one goes. */
bool allocate_alike(const struct run *, const struct run *);

/* Whether both ran as much of backward passes for an optimizer's first steps. False if that is not known. */
bool accumulate_alike(const struct run *, const struct run *);

#endif
