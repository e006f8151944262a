/* Reproduces a failure, and tries changes until some mend it. */
#ifndef VRAMTRACE_FIX_SEARCH_H
#define VRAMTRACE_FIX_SEARCH_H

#include "fix/judge.h"
#include "trial/fit.h"

struct search {
    struct trial *unchanged;
    bool is_reproduced, is_by_rate;
    bool is_caught;                 /* the job survives its failure */
    ARRAY(struct attempt) attempts; /* those that fit come first, best first */
    size_t fixes;
    struct trial *roomy; /* on a card with room for everything; NULL if there was no need */
    struct fit need;     /* of no cards, unless nothing fits and that trial shows what would */
    uint64_t milliseconds;
};

/* The mark is the recorded failure's, or all zero. */
struct search search_for_fixes(struct lab *, json_t *job, const struct mark *recorded);
void free_search(struct search *);

#endif
