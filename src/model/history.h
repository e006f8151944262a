/* How memory changed over the run, for a device and for each site: by event, and by step. */
#ifndef VRAMTRACE_MODEL_HISTORY_H
#define VRAMTRACE_MODEL_HISTORY_H

#include "model/process.h"

/* Points before this one that have not been filled get the value that held until now. */
static inline void timeline_change(struct timeline *timeline, unsigned point, uint64_t before, uint64_t after) {
    while (timeline->filled <= point) timeline->points[timeline->filled++] = before;
    RAISE(timeline->points[point], after);
}

struct site_history *history_of(const struct process *, struct device *, uint32_t stack);
void change_site(const struct process *, struct device *, unsigned point, uint32_t stack, uint64_t size, bool added);

/* stride is how many steps one sample stands for. It doubles, and the samples are halved, when they fill up. */
void sample_step(struct process *, struct step_sample, uint64_t *stride, const uint64_t in_use[TRACE_MAX_DEVICES]);

void note_crest(struct crests *, struct crest);

void finish_histories(struct device *);

#endif
