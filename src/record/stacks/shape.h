/* The shape and dtype of the tensor for which PyTorch is allocating on this thread. */
#ifndef VRAMTRACE_RECORD_TORCH_SHAPES_H
#define VRAMTRACE_RECORD_TORCH_SHAPES_H

#include "base/hash.h"
#include "record/core/recorder.h"

struct new_tensor {
    const int64_t *sizes;
    size_t rank;
    int8_t dtype;
};

enum { KNOWN_SHAPES = 1 << 14, SHAPE_ID_MASK = TRACE_MAX_DEFINITIONS - 1 };

/* Each is a hash, with an id in place of the low bits. Some of those bits choose the slot. */
extern _Atomic uint64_t known_shapes[KNOWN_SHAPES];

uint32_t define_shape(const struct new_tensor *, uint64_t hash);

/* Its id, or zero. Only the first allocation is the tensor's. */
static inline uint32_t take_shape(void) {
    const struct new_tensor *tensor = this_thread.making;
    if (!tensor) return 0;
    this_thread.making = NULL;
    /* The dtype is there twice, so that a scalar's both chooses a slot and is compared. */
    uint64_t hash = (uint64_t)atomic_load_explicit(&trace_number, memory_order_relaxed) << 48 |
                    ((uint8_t)tensor->dtype + 1U) * (UINT64_C(1) << 39 | 1);
    for (size_t i = 0; i < tensor->rank; i++) hash = hash_mix(hash, (uint64_t)tensor->sizes[i]);
    uint64_t known = atomic_load_explicit(&known_shapes[hash % KNOWN_SHAPES], memory_order_relaxed);
    return (known ^ hash) <= SHAPE_ID_MASK ? known & SHAPE_ID_MASK : define_shape(tensor, hash);
}

#endif
