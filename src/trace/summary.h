/* The records of a summary, which stands for all events before some chunk.
 *
 * It is a series of checkpoints: one at each device's peak, with that device alone, and last a whole one. A checkpoint
 * forgets all that was held, and restates what is held now with the recorder's own records. The whole one also has the
 * totals and the histories, which replace those of the records before it. */
#ifndef VRAMTRACE_TRACE_SUMMARY_H
#define VRAMTRACE_TRACE_SUMMARY_H

#include "trace/format.h"

/* Restated records take no position of their own: this one is the trace's after them. */
struct checkpoint_end_record {
    uint64_t position, time;
    uint64_t frees;
};

/* A map record, as a checkpoint has it. */
struct page_record {
    uint64_t address, size, handle;
    uint64_t stream;    /* plus one */
    uint64_t asleep_on; /* a device plus one: these addresses are lent to PyTorch, with no memory behind them */
};

/* Followed by its neighbours, each a card_process_record. */
struct card_view_record {
    uint64_t device, time, context, managed, others, unattributed, others_are_inferred, unlisted, withheld;
};

enum step_flags {
    STEP_IS_MODEL_LOOP = 1,
    STEP_HAS_GRAPH = 2,
    STEP_AWAITS_BACKWARD = 4,
    STEP_HAD_BACKWARD = 8,
    STEP_LAST_HAD_BACKWARD = 16,
    STEP_AFTER_BACKWARD = 32,
    STEP_HAS_TRAINED = 64,
    STEP_BUILDS_GRAPH = 128,
};

struct step_state_record {
    uint64_t begun, model_steps, number, marks, flags;
    uint64_t root_call, first_stack, first_key, last_key;
    uint64_t graph_bytes_at_repeat, repeats, most_repeats_before_backward;
};

/* The steps that had a backward pass: how many, the last, and how many others came before it and the one before. */
struct training_record {
    uint64_t steps, last_step, gap, gap_before;
};

struct anchor_record {
    uint64_t key, last_step, turns;
};

struct graph_use_record {
    uint64_t frame, is_trained, last_step, steps_without_backward, was_dropped;
};

struct counts_record {
    uint64_t events, allocations, failures, retried_by_torch, count_mismatches, marked_steps, backward_nodes;
    uint64_t peak_pinned;
    uint64_t timeline_events; /* how many events the timelines have room for */
    uint64_t step_stride;
};

struct peaks_record {
    uint64_t device, has_blocks, allocated, reserved, in_use, position, managed, borrowed;
};

enum { SHAPE_RECORDS = 3 };

struct stack_use_record {
    uint64_t stack, count, first, last;
    uint64_t smallest_shape, has_other_shapes;
    struct {
        uint64_t shape, position;
    } largest[SHAPE_RECORDS];
};

enum incident_state {
    INCIDENT_IS_ERROR = 1,
    INCIDENT_IS_NESTED = 2,
    INCIDENT_WAS_RETRIED = 4,
    INCIDENT_WAS_OVERCOME = 8,
    INCIDENT_WAS_OUTLIVED = 16,
    INCIDENT_RETRY_SHIFT = 8, /* the size of the retry lies above the flags */
};

struct incident_record {
    uint64_t position, time;
    uint64_t device; /* plus one */
    uint64_t stack, call, size, flags, code, state, allocations_before, later_allocations, thread;
};

struct step_sample_record {
    uint64_t step, number, position, time, is_model_step;
};

/* The site is that of the stack, which made its largest allocation. */
struct site_record {
    uint64_t device, stack, largest, allocations;
};

/* A series belongs to the process, to the device of the last peaks record, or to the site of the last site record. */
enum series_kind {
    SERIES_TIMES,
    SERIES_IN_USE,
    SERIES_RESERVED,
    SERIES_STEP_FLOORS,
    SERIES_STEP_PEAKS,
    SERIES_OF_SITE,
    SERIES_AT_STEPS,
};

enum { SERIES_ROW = 10 };

struct series_record {
    uint64_t kind, first;
    uint64_t values[SERIES_ROW];
};

#endif
