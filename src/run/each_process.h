/* Every process of a run in turn. One of which only an outline was kept is read again. */
#ifndef VRAMTRACE_RUN_EACH_PROCESS_H
#define VRAMTRACE_RUN_EACH_PROCESS_H

#include "run/run.h"

/* The subject comes first, then the rest by host and rank. A process lasts only for its visit. */
void for_each_process(const struct run *, void (*visit)(const struct process *, void *context), void *context);

#endif
