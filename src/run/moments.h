/* Brings each process of a run to the moment that the report is about. */
#ifndef VRAMTRACE_RUN_MOMENTS_H
#define VRAMTRACE_RUN_MOMENTS_H

#include "run/run.h"

void play_to_moment(const struct run *, struct process *);

/* Adds to its cards what the run's other processes held there. Those must have been played. */
void join_neighbours(const struct run *, const struct process *);

#endif
