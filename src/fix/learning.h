/* What a twin learns from the recording of its card. */
#ifndef VRAMTRACE_FIX_LEARNING_H
#define VRAMTRACE_FIX_LEARNING_H

#include "run/run.h"
#include "sim/common/lessons.h"

/* What the job held beside PyTorch's allocator. */
void learn_costs(struct lessons *, const struct run *recorded);

/* A real trace does not say which blocks are workspaces, so it is laid beside a trial of the same job. Returns whether
 * that trial had a size wrong that the next will have right. */
bool learn_workspaces(struct lessons *, const struct run *recorded, const struct run *trial);

/* How many differ from the simulator's own. */
unsigned count_corrections(const struct lessons *);

#endif
