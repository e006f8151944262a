/* The shape and dtype of the tensor for which PyTorch is allocating on this thread. */
#ifndef VRAMTRACE_RECORD_STACKS_SHAPE_H
#define VRAMTRACE_RECORD_STACKS_SHAPE_H

#include "base/hash.h"
#include "record/core/recorder.h"

struct new_tensor {
    const int64_t *sizes;
    size_t rank;
    int8_t dtype;
};

/* Zero if there is no such tensor. */
static inline uint64_t hash_of_shape(void) {
    const struct new_tensor *tensor = this_thread.making;
    if (!tensor) return 0;
    /* The dtype is there twice, so that a scalar's both chooses a slot and is compared. */
    uint64_t hash = (uint64_t)atomic_load_explicit(&trace_number, memory_order_relaxed) << 48 |
                    ((uint8_t)tensor->dtype + 1U) * (UINT64_C(1) << 39 | 1);
    for (size_t i = 0; i < tensor->rank; i++) hash = hash_mix(hash, (uint64_t)tensor->sizes[i]);
    return hash;
}

/* Its id, or zero. Only the first allocation is the tensor's. */
uint32_t take_shape(void);

#endif
