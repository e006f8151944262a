/* Measures what a change does to a job's results, and estimates its time. docs/contributing/search.md gives the method.
 */
#ifndef VRAMTRACE_FIX_RESULTS_H
#define VRAMTRACE_FIX_RESULTS_H

#include "fix/slowdown.h"

/* Best first. */
enum sameness { RESULTS_SAME, RESULTS_EQUIVALENT, RESULTS_UNCHECKED, RESULTS_DIFFER };

extern const char *const sameness_keys[];

struct results {
    enum sameness sameness;
    char *text;           /* sentences for the user; the caller frees them */
    double slowdown;      /* as slowdown.h has it */
    bool is_of_any_split; /* they differ only as they would however the batch were split */
};

static inline bool keeps_results(enum sameness sameness) { return sameness <= RESULTS_EQUIVALENT; }

/* What the unchanged job computes, which is measured once. It begins as zeros. */
struct original_results {
    char *folder;
    json_t *times; /* for slowdown.h, or NULL */
    char *problem; /* why nothing can be compared with it, or NULL */
};

struct results_question {
    struct sandbox *sandbox;
    struct trial_plan unchanged, changed; /* as for any trial on the twin; their has_shown_enough is not used */
    const struct trial *fitting;          /* the changed job's trial */
    /* Whether a run of the unchanged job has got past the place where it failed. */
    bool (*is_past)(const struct run *, const void *context);
    const void *context;
};

/* Runs the changed job once more, and the first time also the unchanged one. */
struct results compare_results(struct original_results *, const struct results_question *);
void free_original_results(struct original_results *);

#endif
