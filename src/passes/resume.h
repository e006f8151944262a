/* Sets a playback to the state that a summary gives. summary_records.h writes that. */
#ifndef VRAMTRACE_PASSES_RESUME_H
#define VRAMTRACE_PASSES_RESUME_H

#include "passes/playback_state.h"

/* For the records that only summaries have. The others restate what is held, and are played as usual. */
void resume_from(struct playback *, const struct record *);

#endif
