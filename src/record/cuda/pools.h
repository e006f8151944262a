/* Stream-ordered pools. They grow and shrink with no call of their own, so their size is polled. */
#ifndef VRAMTRACE_RECORD_CUDA_POOLS_H
#define VRAMTRACE_RECORD_CUDA_POOLS_H

#include "trace/format.h"

struct pool {
    uintptr_t handle;
    int device;
    enum memory_kind kind; /* of its allocations */
    uint64_t reserved;
};

/* The known pool with that handle, or else the pool that is passed in. */
struct pool look_up_pool(struct pool, bool adds_if_new);

/* Zeros if it was not known. */
struct pool remove_pool(uintptr_t handle);

/* Records the size of each pool that has changed. */
void record_pools(void);

#endif
