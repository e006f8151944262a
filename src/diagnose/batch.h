/* Whether a job has a batch to shrink, and whether this one is out of the ordinary. */
#ifndef VRAMTRACE_DIAGNOSE_BATCH_H
#define VRAMTRACE_DIAGNOSE_BATCH_H

#include "diagnose/rule.h"

/* Whether the pass's tensors, or a good part of them, have this first dimension. */
bool leads_with(const struct report *, const struct card_state *, uint64_t size);

/* A smaller batch, or what stands for that in a job that has none. */
void propose_less_at_once(struct report *, const struct failure *, uint64_t saving);

struct outsized {
    const struct shape_record *earlier; /* the largest that the failed operation had made, or NULL */
    double times;                       /* by its length if it has one, and else by its elements; zero if unknown */
    uint64_t length;                    /* zero unless it is a sequence that has grown */
};

struct outsized measure_outsized(const struct report *, const struct failure *);

/* "19 times longer". */
struct phrase outsized_phrase(const struct outsized *);

#endif
