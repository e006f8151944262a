/* How long a trial of `fix` must run, and what it then shows. */
#ifndef VRAMTRACE_FIX_JUDGE_H
#define VRAMTRACE_FIX_JUDGE_H

#include "fix/results.h"
#include "fix/runner.h"

enum { STEPS_FOR_A_RATE = 32, STEPS_BEYOND = 8 };

/* Which failures a changed job may catch and still count as fitting. */
enum catching { MAY_BACK_OFF, MAY_CATCH, MAY_NOT_CATCH };

/* What the unchanged job did, which a changed one must get past. */
struct mark {
    uint64_t steps, milliseconds;
    uint64_t growth_per_step; /* if a leak is the fault */
    bool is_in_evaluation, is_after_skipping;
    uint64_t allocations;
    const char *exception; /* that it ended on, or NULL */
    const json_t *watched; /* the lines that the changed job must reach */
    enum catching catching;
    bool has_margin;           /* a trial on a smaller card has shown that */
    const struct trial *crash; /* of the unchanged job with room, if it got past the failure and then crashed */
    uint64_t ends_within_ms;   /* once it is known to end; else zero */
};

enum result { RESULT_FITS, RESULT_OUT_OF_MEMORY, RESULT_GROWS, RESULT_BROKE, RESULT_UNPROVEN, RESULT_TIGHT };

extern const char *const result_keys[];

struct attempt {
    const struct candidate *candidate;
    enum result result;
    char *outcome;                  /* a sentence */
    uint64_t peak_allocated, spare; /* on the fullest card */
    bool has_finished;
    bool has_missed_line;   /* that the edit could break */
    bool ends_on_crash;     /* the job's own, and past its failure */
    struct results results; /* with no text unless they were measured */
    unsigned trial_number;
};

/* Runs the unchanged job until it fails or ends, or its leak is beyond doubt. The mark is the recorded failure's, or
 * all zero. */
struct trial *reproduce(struct trial_runner *, const struct candidate *, const struct mark *recorded);

/* Runs a job until it has got well past the mark: on the twin, or briefly on a card with room for everything. */
struct trial *try_past(struct trial_runner *, const struct candidate *, const struct mark *);
struct trial *measure_need(struct trial_runner *, const struct candidate *, const struct mark *);

/* As long as a change would be tried, on that card. */
struct trial *run_with_room(struct trial_runner *, const struct candidate *, const struct mark *);

struct attempt judge(const struct trial_runner *, const struct candidate *, const struct trial *, const struct mark *);
void free_attempt(struct attempt *);

/* Makes the trial's report about the failure that the job caught, if it had no worse one. Says whether it did. */
bool turn_to_caught(struct trial *);

bool is_past(const struct run *, const struct mark *);

/* A new sentence, for a trial that neither ran out of memory nor ended well. */
char *describe_mishap(const struct trial *);

#endif
