/* How far a process got on the simulated GPU, and where it used values that the simulator made up. */
#ifndef VRAMTRACE_TRIAL_PROGRESS_H
#define VRAMTRACE_TRIAL_PROGRESS_H

#include "diagnose/trial_facts.h"
#include "trial/trial.h"

/* What another card must share with a trial's, for the job to allocate the same there. */
enum likeness { ANY_CARD, SAME_FAMILY, SAME_ARCHITECTURE, SAME_CARD };

/* Each stack is the first of its kind, or zero. */
struct progress {
    uint64_t optimizer_steps; /* begun; the steps of several optimizers after one backward pass are one */
    bool has_optimized;       /* also by an optimizer whose steps could not be counted */
    uint32_t shaping_stack;   /* an operator read back the size of its result */
    uint32_t emptied_stack;   /* a tensor came out empty after a read-back */
    uint32_t steering_stack;  /* a model read back what may be a count or an index */
    uint32_t reading_stack;   /* any read-back */
    uint32_t guessing_stack;  /* a result that is not empty got its size from made-up values */
    uint32_t testing_stack;   /* a model, or its generation, branched on one */
    uint32_t last_stack;      /* of the last block */
    uint32_t losing_stack;    /* an index was too large for the simulator to keep its values */
    uint32_t sizing_stack;    /* the job asked how much memory its card has */
    bool has_asked_size;      /* perhaps with no stack */
    bool is_probed;           /* so its questions and the watched lines were seen */
    enum likeness likeness;
    uint64_t reached_lines;       /* a bit for each that is watched */
    bool has_skipped;             /* steps, by looking ahead */
    uint64_t evaluation_passes;   /* of a model, after training began and from a line that training does not use */
    uint64_t evaluation_position; /* in the trace, just before the first of them */
    bool has_resumed_training;
};

struct progress read_progress(const struct process *);

/* The one that the subject read last before its failure. With none, before its first optimizer step or its peak. */
struct loader find_loader(const struct run *);

/* Whether the job's own files or its command speak of one. */
bool seems_to_have_evaluation(const struct process *);
bool seems_to_save(const struct process *);

/* From a checkpoint that it looks for by itself. */
bool seems_to_resume(const struct process *);

bool has_skipped(const struct run *);

/* Of all its processes. A job whose questions cannot be seen may have asked anything. */
struct card_interest {
    enum likeness likeness;
    bool may_size_itself;
};

struct card_interest read_card_interest(const struct run *);

/* A process caught a failure, and went on with a smaller batch. */
bool has_backed_off(const struct run *);

/* The first at which a shape came from made-up values, or zero. */
uint32_t made_up_shape_stack(const struct progress *);

/* A new sentence on the first shape that came from what reads as zero, or NULL. */
char *describe_made_up_shape(const struct run *);

/* For a trial that failed: a new string to append, which is empty unless the simulator may be the cause. */
char *blame_simulator(const struct trial *);

/* For a trial that timed out: a new sentence on how the simulator may have made the job hang, or NULL. */
char *why_stuck(const struct trial *);

#endif
