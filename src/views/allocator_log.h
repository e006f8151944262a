/* A process's memory at one moment, block by block, and the latest events that led to it. */
#ifndef VRAMTRACE_VIEWS_ALLOCATOR_LOG_H
#define VRAMTRACE_VIEWS_ALLOCATOR_LOG_H

#include "passes/process.h"

enum log_action {
    LOG_ALLOC,
    LOG_FREE_REQUESTED,
    LOG_FREE_COMPLETED,
    LOG_SEGMENT_ALLOC,
    LOG_SEGMENT_FREE,
    LOG_SEGMENT_MAP,
    LOG_SEGMENT_UNMAP,
    LOG_OOM,
    LOG_ACTIONS,
};

struct log_entry {
    enum log_action action;
    uint32_t device, stack;
    uint64_t address, size, time;
    uint64_t stream;      /* plus one; zero if unknown */
    uint64_t device_free; /* for LOG_OOM */
};

struct allocator_log {
    const struct process *process;
    ARRAY(struct log_entry) entries;
    uint64_t dropped_entries;
    /* Without a caching allocator, each allocation from CUDA stands as a segment with one block. */
    struct card_state devices[TRACE_MAX_DEVICES];
    ARRAY(struct live_memory {
        uint32_t device, stack;
        uint64_t size;
    })
    live; /* tensors, and memory outside the allocator */
};

/* Reads up to a record's position. False if the trace can no longer be read. */
bool read_allocator_log(struct allocator_log *, const struct process *, uint64_t position, size_t max_entries);
void free_allocator_log(struct allocator_log *);

static inline uint64_t requested_size(const struct block *block) {
    return block->requested ? block->requested : block->size;
}

#endif
