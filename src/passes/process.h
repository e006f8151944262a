/* One traced process. The survey reads its trace to find the moments that matter, and the playback reads it again to
 * stop at them. Memory use follows live blocks and sites, never the number of events. */
#ifndef VRAMTRACE_PASSES_PROCESS_H
#define VRAMTRACE_PASSES_PROCESS_H

#include "base/text.h"
#include "passes/baseline.h"
#include "state/card_state.h"

enum { TIMELINE_POINTS = 120, MAX_STEP_SAMPLES = 256, MAX_LOCAL_PEAKS = 2048 };

/* Far more than any job has, and few enough to be multiplied by the points. */
#define MOST_EVENTS (UINT64_C(1) << 48)

/* A failed allocation or an error, and what the job did next. */
struct incident {
    uint64_t position, time;
    uint64_t thread; /* zero if unknown */
    int device;      /* -1 if unknown */
    uint32_t stack;
    const char *call; /* "" for PyTorch's allocator */
    bool is_error;
    uint64_t allocations_before; /* in the whole process */

    uint64_t size, requested, stream, flags;
    uint32_t shape;
    uint16_t instance;
    uint32_t code;
    bool is_nested;
    bool met_full_card; /* a library's error, which is then taken for a failed allocation */

    uint64_t later_allocations; /* by its own thread */
    uint64_t retry_size;        /* the most that the same place has got since the process's latest failure */
    bool was_retried;           /* the same place got its memory afterwards */
    bool was_overcome;          /* or its thread clearly went on, or the job ended on something else */
    bool was_outlived;          /* other threads went on */
    bool was_raised;            /* as the exception that ended the job */
    bool follows_smaller_block; /* of the same operation */
};

struct error_count {
    const char *call;
    uint32_t code, stack;
    uint64_t count;
    bool is_routine; /* then the count is a lower bound */
};

struct timeline {
    uint64_t points[TIMELINE_POINTS]; /* the most held during each */
    unsigned filled;
};

/* A device's changes, cut into equal stretches, with the highest moment of each. */
struct local_peaks {
    struct local_peak {
        uint64_t position, in_use;
        uint64_t reserved; /* the most during the stretch */
    } items[MAX_LOCAL_PEAKS];
    size_t count;
    uint64_t changes;
    unsigned halvings; /* a stretch is two to this power changes long */
};

struct site_history {
    const struct site *site;
    uint32_t stack; /* of its largest allocation */
    uint64_t largest;
    uint64_t live, live_count, allocations, peak;
    struct timeline timeline;
    uint64_t *at_steps; /* live bytes at each of the device's step samples */
};

struct step_sample {
    uint64_t step;
    uint64_t number, position; /* in its own loop, and in the trace */
    uint64_t time;
    bool is_model_step;
    uint64_t floor; /* in use as the step began */
    uint64_t peak;  /* until the next sample */
};

struct device {
    unsigned index;
    const char *name, *uuid;
    uint64_t total;
    unsigned architecture, traits;
    int card; /* NVML's index, or -1 */
    bool has_blocks;
    bool is_used;

    uint64_t peak_allocated, peak_reserved;
    uint64_t peak_in_use, peak_position; /* tensors and memory outside the allocator together */
    uint64_t peak_managed, peak_borrowed;
    struct card_state peak, moment, end; /* only the first is always taken */
    struct card_state at_census;         /* the last one, where there is no moment */

    struct timeline in_use, reserved;
    struct local_peaks local_peaks;
    struct site_history **history_of_site;
    size_t site_count;
    ARRAY(struct site_history *) histories; /* highest peak first */
    ARRAY(struct step_sample) steps;        /* evenly thinned, and only up to the moment */
};

struct stack_use {
    uint64_t count, first, last;
    uint32_t smallest_shape;
    bool has_other_shapes;
    struct {
        uint32_t shape;
        uint64_t position;
    } largest[SHAPE_RECORDS]; /* the last few that were larger than all before them, latest first */
};

struct process {
    char *path;
    struct trace_header header;
    bool is_alive;
    struct trace_contents contents;
    char problem[PROBLEM_SIZE]; /* why reading stopped early */
    uint64_t records, events, last_time;
    uint64_t startup_end, resumed_at; /* the positions between which a summary stands for the events; else zero */
    int rank;                         /* -1 if none */

    struct baseline baseline;
    struct catalog catalog;
    struct places places;
    struct device *devices[TRACE_MAX_DEVICES];
    uint64_t timeline_times[TIMELINE_POINTS];

    ARRAY(struct incident) incidents; /* the first few and the latest */
    ARRAY(struct error_count) errors;
    uint64_t failures, retried_by_torch, allocations;
    bool ends_with_traceback; /* its main thread printed one, and neither allocated nor failed after that */
    ARRAY(uint64_t) report_requests;
    struct censuses censuses;
    uint64_t count_mismatches; /* times that PyTorch's totals differed from ours */

    uint64_t marked_steps, steps, backward_nodes;
    uint64_t step_starts[3]; /* positions of the last steps before the moment, latest first */
    ARRAY(struct stack_use) stack_uses;
    ARRAY(bool) is_trained; /* by Python frame: a node made there has run */

    uint64_t peak_pinned;
    struct card_state pinned; /* host memory at the moment, or else at the end */
};

/* Takes the contents over. */
struct process *survey_contents(const char *path, const struct trace_contents *, const struct boundary *);

/* Call it after the survey, and before anything else. It is a step of its own since most ranks of a large job never
 * need it. */
void load_places(struct process *);

/* It was converted from one of PyTorch's snapshots, so it has no pid, host or ending. */
static inline bool is_snapshot(const struct process *process) { return process->header.snapshot; }

static inline bool is_main_thread(const struct process *process, uint64_t thread) {
    return thread == process->header.pid || thread == process->header.own_pid;
}

static inline bool lacks_history(const struct process *process) {
    return is_snapshot(process) && !(process->header.snapshot & SNAPSHOT_HAS_HISTORY);
}

static inline bool knows_card(const struct device *device) { return !(device->traits & DEVICE_SIZE_UNKNOWN); }

static inline bool is_simulated_device(const struct device *device) {
    return starts_with(device->name, "Simulated GPU");
}

static inline bool is_summed_up(const struct process *process, uint64_t position) {
    return position > process->startup_end && position <= process->resumed_at;
}

/* The moment is a record's position, or else the first record after a time; zero for neither. */
struct moment {
    uint64_t position, time;
};

/* Opens its trace again, to give the very records that the survey saw. */
void reopen_trace(struct trace_reader *, const struct process *);

/* With other contents of the same file, which give the same ids and positions. */
void reopen_trace_as(struct trace_reader *, const struct process *, const struct trace_contents *);

void play_back(struct process *, struct moment, bool takes_end);
void free_process(struct process *);

#define FOR_EACH_DEVICE(name, process)                                                                            \
    for (struct device *const *slot_ = (process)->devices, *name; slot_ < (process)->devices + TRACE_MAX_DEVICES; \
         slot_++)                                                                                                 \
        if ((name = *slot_) && name->is_used)

static inline unsigned count_devices(const struct process *process) {
    unsigned count = 0;
    FOR_EACH_DEVICE (device, process) count++;
    return count;
}

static inline const struct place *place_of(const struct process *process, uint32_t stack) {
    return &process->places.of_stack[stack];
}

/* Of a card that it does not know, a snapshot shows PyTorch's own rows, and what was free at a failure. */
static inline bool is_row_known(const struct device *device, const struct card_state *state, enum ledger_row row) {
    return knows_card(device) || row <= ROW_CACHED ||
           (row == ROW_FREE && state == &device->moment && is_card_fresh(state));
}

/* Events are missing from its end. */
static inline bool is_cut(const struct process *process) { return process->header.stopped || *process->problem; }

/* At the end if that was asked for, at the moment if there is one, or else at the peak. */
static inline const struct card_state *shown_state(const struct device *device) {
    return device->end.is_taken ? &device->end : device->moment.is_taken ? &device->moment : &device->peak;
}

/* The state at which a census gave tensors their names, or else the one that is shown. */
static inline const struct card_state *named_state(const struct device *device) {
    return device->at_census.is_taken ? &device->at_census
           : device->moment.is_taken  ? &device->moment
                                      : shown_state(device);
}

#endif
