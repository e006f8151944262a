#include "record/stacks/shape.h"

enum { KNOWN_SHAPES = 1 << 14, SHAPE_ID_MASK = TRACE_MAX_DEFINITIONS - 1 };

/* Each is a hash, with an id in place of the low bits. Some of those bits choose the slot. */
static _Atomic uint64_t known_shapes[KNOWN_SHAPES];

static uint32_t define_shape(const struct new_tensor *tensor, uint64_t hash) {
    if (tensor->rank > MAX_RANK || !trace_lock()) return 0;
    struct shape_record shape = {.dtype = (uint8_t)tensor->dtype, .rank = tensor->rank};
    for (size_t i = 0; i < tensor->rank; i++) shape.sizes[i] = (uint64_t)tensor->sizes[i];
    uint32_t id = trace_define(RECORD_SHAPE, &shape, (2 + tensor->rank) * sizeof(uint64_t));
    trace_unlock();
    known_shapes[hash % KNOWN_SHAPES] = (hash & ~(uint64_t)SHAPE_ID_MASK) | id;
    return id;
}

uint32_t take_shape(void) {
    const struct new_tensor *tensor = this_thread.making;
    if (!tensor) return 0;
    uint64_t hash = hash_of_shape();
    this_thread.making = NULL;
    uint64_t known = atomic_load_explicit(&known_shapes[hash % KNOWN_SHAPES], memory_order_relaxed);
    return (known ^ hash) <= SHAPE_ID_MASK ? known & SHAPE_ID_MASK : define_shape(tensor, hash);
}
