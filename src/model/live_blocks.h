/* PyTorch's blocks that are allocated, or freed and waiting for other streams. */
#ifndef VRAMTRACE_MODEL_LIVE_BLOCKS_H
#define VRAMTRACE_MODEL_LIVE_BLOCKS_H

#include "model/snapshot.h"

struct live_block {
    struct block block;
    UT_hash_handle hh;
};

struct stream_wait {
    uint64_t event, address;
    UT_hash_handle hh;
};

struct live_blocks {
    struct live_block *table, *spare;
    struct stream_wait *waits;
    ARRAY(struct new_wait { uint64_t thread, event; }) new_waits; /* not yet tied to a block */
};

struct block *find_block(const struct live_blocks *, uint64_t address);
void add_block(struct live_blocks *, const struct block *, uint64_t thread);
void release_block(struct live_blocks *, struct block *, uint64_t thread);
void note_event_wait(struct live_blocks *, uint64_t event, uint64_t thread);
void note_event_done(struct live_blocks *, uint64_t event);
void live_blocks_free(struct live_blocks *);

#endif
