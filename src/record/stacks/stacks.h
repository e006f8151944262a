/* Turns where a thread is into the id of a stack record, doing as little as it can for a place seen before. */
#ifndef VRAMTRACE_RECORD_STACKS_STACKS_H
#define VRAMTRACE_RECORD_STACKS_STACKS_H

#include "record/core/recorder.h"

#include <stdbool.h>
#include <stdint.h>

struct python_place {
    uint32_t frame;
    uint16_t instance;
};

/* Like capture_block_origin, it leaves errno as it was. */
struct python_place capture_python_place(void);

/* For a call to CUDA: always both stacks. by_torch tells whether PyTorch's allocator made it. */
uint32_t capture_call_stack(const void *caller, bool *by_torch);

struct block_origin {
    struct python_place place;
    uint32_t stack; /* as the stack mode says */
    uint32_t shape;
};

/* A block that is like an earlier one costs one glance at Python's frames and one cache line. */
struct block_origin capture_block_origin(uint64_t size);

/* Set by every capture that meets a Python frame, and by a marked step. A backward pass clears it. */
extern atomic_bool job_has_moved_on;

/* Set by the same captures, and cleared by a failure. */
extern atomic_bool job_has_outlived_failure;

/* Whether the operation that allocates here has made an autograd node, which it does before its results. */
static inline bool is_in_graph(struct python_place place) {
    if (place.frame && place.frame == this_thread.node_python) return true;
    this_thread.node_python = 0;
    return false;
}

#endif
