/* One card through a whole process, as a bounded number of instants. Each is the highest moment of a stretch of
 * changes, so no peak is lost. Where the rows would exceed their budget, neighbouring stretches are joined. */
#ifndef VRAMTRACE_VIEWS_CHART_H
#define VRAMTRACE_VIEWS_CHART_H

#include "passes/process.h"
#include "views/instant_rows.h"

struct instant {
    uint64_t position, time, step;
    uint64_t in_use;
    uint64_t reserved; /* the most since the instant before */
    uint64_t cached_free, largest_free, segment_count;
    unsigned rank;   /* it is the highest of two to this power stretches */
    bool has_layout; /* its segments and pieces were kept */
    bool has_stacks; /* its held rows were kept */
    bool is_peak, is_shown;
    const struct step_sample *sample; /* all that is left of a stretch whose events were dropped */
    const struct incident *failure;
    const struct card_state *taken; /* already, by the playback */
};

struct chart {
    struct process *process;
    const struct device *device;
    double share; /* of the budgets */
    ARRAY(struct instant) instants;
    struct row_spans bands; /* what is held, by site and module alone: every instant has these */
    struct row_spans held, segments, pieces;
    uint32_t *stand_ins;
    unsigned band_rank, held_rank, layout_rank; /* the lowest rank of an instant with such rows */
    ARRAY(struct chart_stack {
        uint32_t stack;
        uint64_t most;
    })
    stacks; /* those that the rows name, largest holder first */
};

/* Fills charts of one process, whose first three fields are set, in one reading of its trace. */
void fill_charts(struct chart *, size_t count);
void free_chart(struct chart *);

#endif
