/* A framework's keys of which one must be the product of the others, so that none can be changed alone. */
#ifndef VRAMTRACE_DIAGNOSE_TIED_BATCH_H
#define VRAMTRACE_DIAGNOSE_TIED_BATCH_H

#include "diagnose/dials.h"
#include "frameworks/framework.h"

/* A key that the job leaves to be worked out has no value. */
struct tied_batch {
    const struct batch_keys *keys; /* NULL if the job gives neither size */
    struct dial whole, part, accumulation;
};

/* Of the framework that the job runs in, or NULL. */
const struct batch_keys *batch_keys_of(const struct run *);

struct tied_batch find_tied_batch(const struct plan *, const struct batch_keys *);

/* Gives a batch's dial that value, and scales the other sizes with it. */
void resize_tied_batch(struct plan *, struct change *, const struct tied_batch *, const struct dial *, uint64_t value);

/* Keeps the whole batch, and runs it in so many times as many parts. False if that leaves the dial as it is. */
bool split_tied_batch(struct plan *, struct change *, const struct tied_batch *, const struct dial *, uint64_t parts);

#endif
