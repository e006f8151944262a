/* PyTorch's blocks that are allocated, or freed and waiting for other streams. Every reader of a trace keeps them here.
 */
#ifndef VRAMTRACE_STATE_LIVE_BLOCKS_H
#define VRAMTRACE_STATE_LIVE_BLOCKS_H

#include "state/card_state.h"

struct live_block {
    struct block block;
    uint64_t tag;                                  /* the reader's own */
    uint32_t number, next_in_bucket, older, newer; /* numbers of entries, or zero */
};

struct stream_wait {
    uint64_t event, address;
    UT_hash_handle hh;
};

enum block_change {
    BLOCK_FREED,    /* by the job */
    BLOCK_REUSABLE, /* follows at once, unless the block has waits */
    BLOCK_AWAITED,  /* reusable, since a flush waited for its streams */
};

struct live_blocks {
    /* Not uthash, which would double the size of an entry, and a job may have millions. Entry 0 heads the ring by age.
     */
    ARRAY(struct live_block *) slabs;
    uint32_t *buckets, bucket_mask, used, spare;
    struct stream_wait *waits;
    ARRAY(struct new_wait { uint64_t thread, event; }) new_waits; /* not yet tied to a block */
    void (*on_change)(void *listener, const struct live_block *, enum block_change);
    void *listener;
};

enum { SLAB_ENTRIES = 256 };

static inline struct live_block *entry_at(const struct live_blocks *blocks, uint32_t number) {
    return &blocks->slabs.items[number / SLAB_ENTRIES][number % SLAB_ENTRIES];
}

/* Oldest first. */
#define FOR_EACH_LIVE_BLOCK(entry, blocks)                                             \
    for (const struct live_block *entry = (blocks)->used ? entry_at(blocks, 0) : NULL; \
         entry && entry->newer && (entry = entry_at(blocks, entry->newer));)

/* Field by field and in place, since copying a struct that was just built stalls the processor. */
static inline void fill_block(struct block *block, const struct block_record *record, const struct catalog *catalog) {
    memset(block, 0, sizeof *block);
    block->address = record->address;
    block->size = record->size;
    block->requested = record->slack ? excess(record->size, record->slack - 1) : 0;
    block->stack = catalog_stack_id(catalog, record->stack);
    block->shape = catalog_shape_id(catalog, record->shape);
    block->instance = (uint16_t)record->instance;
    block->device = (uint8_t)record->device;
}

static inline struct block block_from_record(const struct block_record *record, const struct catalog *catalog) {
    struct block block;
    fill_block(&block, record, catalog);
    return block;
}

/* The caller fills in the rest of its block. */
struct live_block *enter_block(struct live_blocks *, uint64_t address, uint64_t thread);

static inline struct live_block *add_block(struct live_blocks *blocks, const struct block *block, uint64_t thread) {
    struct live_block *entry = enter_block(blocks, block->address, thread);
    entry->block = *block;
    return entry;
}

void free_block(struct live_blocks *, uint64_t address, uint64_t thread);

/* Ignores records that are not about waits. */
void follow_stream_waits(struct live_blocks *, const struct record *, uint64_t thread);

/* Empties it, without telling the listener. */
void live_blocks_clear(struct live_blocks *);

#endif
