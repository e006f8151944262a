/* What a playback knows at one record, which is what a summary saves and restores. */
#ifndef VRAMTRACE_PASSES_PLAYBACK_STATE_H
#define VRAMTRACE_PASSES_PLAYBACK_STATE_H

#include "passes/step_size.h"
#include "passes/steps.h"
#include "state/live_blocks.h"

enum { MAX_LISTED_PROCESSES = 1024 };

struct playback {
    struct process *process;
    struct trace_reader reader;
    struct driver_memory memory;
    struct live_blocks blocks;
    struct steps steps;
    bool is_past_moment;
    bool is_revisit;
    bool is_for_summary; /* then local_peaks and steps' sizes are not kept */
    uint64_t events, frees, next_point_at, step_stride;
    uint64_t timeline_events; /* how many the timelines have room for */
    unsigned point, device_limit;
    uint64_t block_bytes[TRACE_MAX_DEVICES], in_use[TRACE_MAX_DEVICES], reserved[TRACE_MAX_DEVICES];
    uint64_t counted[TRACE_MAX_DEVICES]; /* with only segments: PyTorch's own count of tensors, plus one, or zero */
    struct card_view cards[TRACE_MAX_DEVICES];
    struct step_size step_sizes[TRACE_MAX_DEVICES];
    ARRAY(struct context_record) contexts;
    ARRAY(struct card_process_record) listed;
    struct resumption *resumption;
};

static inline struct device *used_device(const struct playback *playback, uint64_t index) {
    struct device *device = index < TRACE_MAX_DEVICES ? playback->process->devices[index] : NULL;
    return device && device->is_used ? device : NULL;
}

static inline void set_point(struct playback *playback, unsigned point) {
    playback->point = point;
    playback->next_point_at = ((point + 1) * playback->timeline_events + TIMELINE_POINTS - 1) / TIMELINE_POINTS;
}

/* The playback must not move afterwards, and its reader is the caller's to set going. */
void begin_playback(struct playback *, struct process *);
void play_up_to(struct playback *, uint64_t position);
void end_playback(struct playback *);

#endif
