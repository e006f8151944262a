/* Reproduces a failure, and tries changes until some mend it. */
#ifndef VRAMTRACE_FIX_SEARCH_H
#define VRAMTRACE_FIX_SEARCH_H

#include "fix/crash.h"
#include "fix/proposals.h"
#include "fix/same_failure.h"
#include "fix/twin.h"
#include "trial/fit.h"

struct search {
    const struct candidate *original;
    struct trial *unchanged;
    bool is_reproduced, is_by_rate;
    struct failure_likeness likeness; /* all zero without a twin of the recorded card */
    unsigned learned_workspaces;
    uint64_t skipped_to;            /* the step of the failure, if steps were skipped before it; else zero */
    bool is_caught;                 /* the job survives its failure */
    ARRAY(struct attempt) attempts; /* those that fit come first, best first */
    size_t fixes;
    ARRAY(const struct candidate *) untested; /* for lack of a package */
    struct unwritten_list unwritten;
    bool has_modelled_convolution;
    struct trial *uncapped; /* on a card with room for everything; NULL if there was no need */
    struct fit need;        /* of no cards, unless nothing fits and that trial shows what would */
    struct crash crash;
    uint64_t milliseconds;
};

/* The twin is NULL for a job that came with --card alone. It learns from the first trials. */
struct search search_for_fixes(struct trial_runner *, const struct candidate *original, struct twin *);
void free_search(struct search *);

#endif
