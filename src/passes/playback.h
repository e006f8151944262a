/* A further reading of a trace that has been played back, to stop at more moments. It leaves the process as it is. */
#ifndef VRAMTRACE_PASSES_PLAYBACK_H
#define VRAMTRACE_PASSES_PLAYBACK_H

#include "passes/process.h"

struct playback;

struct playback *begin_revisit(struct process *);

/* Positions may only rise. The caller frees the state. */
struct card_state revisit(struct playback *, const struct device *, uint64_t position);

void end_revisit(struct playback *);

#endif
