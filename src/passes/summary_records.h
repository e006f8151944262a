/* Writes a playback's state as records of a summary. resume.h reads them back. */
#ifndef VRAMTRACE_PASSES_SUMMARY_RECORDS_H
#define VRAMTRACE_PASSES_SUMMARY_RECORDS_H

#include "passes/playback_state.h"
#include "trace/packs.h"

/* What is held on one device, or with NULL on all of them and the host. */
void begin_checkpoint(struct bytes *, const struct playback *, const struct device *only);
void add_histories(struct bytes *, const struct playback *);
void end_checkpoint(struct bytes *, const struct playback *);

#endif
