/* Every process of a run in turn, with those that a crowd has dropped read again. */
#ifndef VRAMTRACE_RUN_TOUR_H
#define VRAMTRACE_RUN_TOUR_H

#include "run/run.h"

/* The subject comes first, then the rest by host and rank. A process lasts only for its visit. */
void tour_processes(const struct run *, void (*visit)(const struct process *, void *context), void *context);

#endif
