/* What a trial's look through the job's data found. src/sim/probe/ahead_look.py writes the notes. */
#ifndef VRAMTRACE_TRIAL_AHEAD_H
#define VRAMTRACE_TRIAL_AHEAD_H

#include "run/run.h"

enum look_ending { LOOK_OPEN, LOOK_WHOLE, LOOK_ONE_SHAPE, LOOK_OUT_OF_TIME, LOOK_DROPPED, LOOK_ENDINGS };

extern const char *const look_ending_keys[LOOK_ENDINGS];

/* One epoch of one loader. */
struct look {
    enum look_ending ending;
    uint64_t batches, length; /* that were read, and that the loader says it has, or zero */
    uint64_t period, lag;     /* batches in an optimizer's step, and how many the job reads before it needs them */
    uint64_t concluded_at;    /* how many batches the job had got of all loaders by then; zero until then */
    bool is_told;             /* the job has worked on some of its batches */
    bool is_first, trains, is_random;
};

enum { MOST_BATCH_DIMENSIONS = 8 };

/* A batch that the job was given. */
struct shown_batch {
    uint64_t position; /* from which the job works on it */
    size_t look;       /* an index */
    uint64_t number;   /* in its epoch, from 1; zero for one that may be drawn */
    uint64_t step;     /* over all epochs. For an evaluation's, the step before it */
    uint32_t stack;    /* where the job read it */
    const char *facts; /* as JSON, if it set a record or was cut; else NULL */
    uint64_t shape[MOST_BATCH_DIMENSIONS];
    size_t rank;     /* zero unless it set a record */
    uint64_t length; /* of its longest sample, if that is where it differs */
    bool is_cut, are_tokens;
};

struct ahead {
    ARRAY(struct look) looks;
    ARRAY(struct shown_batch) shown; /* in the order in which the job worked on them */
    ARRAY(struct skip { uint64_t position, steps; }) skips;
    ARRAY(struct long_samples { uint64_t length, count; }) long_samples;
    uint64_t steps_in_all;       /* the most that the job will take, or zero */
    uint64_t given;              /* batches */
    bool visits_steps;           /* a loop without a loader is being taken to where it may evaluate or save */
    bool has_saved, has_gone_on; /* the second, to another step after it */
};

/* It points into the process. */
struct ahead read_ahead(const struct process *);
void free_ahead(struct ahead *);

/* The first through the training data, or else through any; or NULL. */
const struct look *main_look(const struct ahead *);

/* Whether a batch that matters may be still to come. */
bool is_looking(const struct ahead *);

/* The one that the job was working on at that position of the trace, or NULL. */
const struct shown_batch *batch_at(const struct ahead *, uint64_t position);

/* The step that the job would have been in there, had none been skipped. It is at least 1. */
uint64_t true_step_at(const struct ahead *, const struct device *, uint64_t position);

/* The true step of the run's failure, if steps were skipped before it; else zero. */
uint64_t step_skipped_to(const struct run *);

/* A new string, such as "12,000 of 25,000 batches". */
char *describe_coverage(const struct look *);

#endif
