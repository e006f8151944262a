/* The stream and the pool of each block. Memory keeps both for life, so they are those of the first block put in it. */
#ifndef VRAMTRACE_REPLAY_ORIGINS_H
#define VRAMTRACE_REPLAY_ORIGINS_H

#include "base/memory.h"
#include "trace/format.h"

struct origin {
    uint64_t stream, pool;
};

struct origins {
    ARRAY(struct range_start {
        uint64_t address;
        struct origin origin;
    })
    starts; /* by address */
    ARRAY(struct route { uint64_t pool, thread; }) routes;
    ARRAY(uint64_t) known_pools;
    struct origin first;
    bool has_several;
    uint64_t last_new_address, rises, falls;
};

/* Forgets what used to be at these addresses. */
void note_new_memory(struct origins *, uint64_t address, uint64_t size);

struct origin origin_of_block(struct origins *, const struct block_record *, uint64_t thread, bool in_backward);
uint64_t pool_in_use(const struct origins *, uint64_t thread, bool in_backward);

/* Returns whether the pool is new. */
bool begin_routing(struct origins *, uint64_t pool, uint64_t thread);
void end_routing(struct origins *, uint64_t pool);
void origins_free(struct origins *);

#endif
