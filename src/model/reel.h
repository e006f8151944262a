/* One card through a whole process, as a bounded number of stills. Each is the highest moment of a stretch of changes,
 * so no peak is lost. Where the rows would exceed their budget, neighbouring stretches are joined. */
#ifndef VRAMTRACE_MODEL_REEL_H
#define VRAMTRACE_MODEL_REEL_H

#include "model/process.h"
#include "model/still_rows.h"

struct still {
    uint64_t position, time, step;
    uint64_t in_use;
    uint64_t reserved; /* the most since the still before */
    uint64_t cached_free, largest_free, segment_count;
    unsigned rank;   /* it is the highest of two to this power stretches */
    bool has_layout; /* its segments and pieces were kept */
    bool has_stacks; /* its held rows were kept */
    bool is_peak, is_shown;
    const struct step_sample *sample; /* all that is left of a stretch whose events were dropped */
    const struct incident *failure;
    const struct snapshot *taken; /* already, by the playback */
};

struct reel {
    struct process *process;
    const struct device *device;
    double share; /* of the budgets */
    ARRAY(struct still) stills;
    struct track bands; /* what is held, by site and module alone: every still has these */
    struct track held, segments, pieces;
    uint32_t *stand_ins;
    unsigned band_rank, held_rank, layout_rank; /* the lowest that have those rows */
    ARRAY(struct reel_stack {
        uint32_t stack;
        uint64_t most;
    })
    stacks; /* those that the rows name, largest holder first */
};

/* Fills reels of one process, whose first three fields are set, in one reading of its trace. */
void fill_reels(struct reel *, size_t count);
void free_reel(struct reel *);

#endif
