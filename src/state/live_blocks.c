#include "state/live_blocks.h"

enum { MAX_NEW_WAITS = 1024 };

static inline uint32_t *bucket_of(const struct live_blocks *blocks, uint64_t address) {
    return &blocks->buckets[address * 0x9e3779b97f4a7c15 >> 32 & blocks->bucket_mask];
}

static inline struct live_block *find_block(const struct live_blocks *blocks, uint64_t address) {
    for (uint32_t number = blocks->used ? *bucket_of(blocks, address) : 0; number;) {
        struct live_block *entry = entry_at(blocks, number);
        if (entry->block.address == address) return entry;
        number = entry->next_in_bucket;
    }
    return NULL;
}

static inline void put_in_bucket(struct live_blocks *blocks, struct live_block *entry) {
    uint32_t *bucket = bucket_of(blocks, entry->block.address);
    entry->next_in_bucket = *bucket;
    *bucket = entry->number;
}

static inline void remove_block(struct live_blocks *blocks, struct live_block *entry, enum block_change change) {
    blocks->on_change(blocks->listener, entry, change);
    uint32_t *link = bucket_of(blocks, entry->block.address);
    while (*link != entry->number) link = &entry_at(blocks, *link)->next_in_bucket;
    *link = entry->next_in_bucket;
    entry_at(blocks, entry->older)->newer = entry->newer;
    entry_at(blocks, entry->newer)->older = entry->older;
    entry->next_in_bucket = blocks->spare;
    blocks->spare = entry->number;
}

static __attribute__((noinline)) struct live_block *new_entry(struct live_blocks *blocks) {
    if (blocks->used % SLAB_ENTRIES == 0) PUSH(blocks->slabs, allocate(SLAB_ENTRIES, sizeof(struct live_block)));
    if (blocks->used >= blocks->bucket_mask / 2) {
        blocks->bucket_mask = MAXIMUM(2 * blocks->bucket_mask + 1, 4 * SLAB_ENTRIES - 1);
        free(blocks->buckets);
        blocks->buckets = allocate((size_t)blocks->bucket_mask + 1, sizeof *blocks->buckets);
        FOR_EACH_LIVE_BLOCK (entry, blocks) put_in_bucket(blocks, entry_at(blocks, entry->number));
    }
    RAISE(blocks->used, 1);
    struct live_block *entry = entry_at(blocks, blocks->used);
    entry->number = blocks->used++;
    return entry;
}

static void end_wait(struct live_blocks *blocks, uint64_t event, enum block_change change) {
    struct stream_wait *wait;
    HASH_FIND(hh, blocks->waits, &event, sizeof event, wait);
    if (!wait) return;
    struct live_block *entry = find_block(blocks, wait->address);
    if (entry && entry->block.waits && --entry->block.waits == 0 && entry->block.is_freed)
        remove_block(blocks, entry, change);
    HASH_DEL(blocks->waits, wait);
    free(wait);
}

/* Ties the thread's new events to the block, or drops them if there is none. */
static void settle_new_waits(struct live_blocks *blocks, struct block *block, uint64_t thread) {
    size_t kept = 0;
    FOR_EACH (new_wait, blocks->new_waits) {
        if (new_wait->thread != thread) {
            blocks->new_waits.items[kept++] = *new_wait;
        } else if (block) {
            end_wait(blocks, new_wait->event, BLOCK_REUSABLE); /* an event is used again only once it has passed */
            struct stream_wait *wait = NEW(struct stream_wait);
            *wait = (struct stream_wait){.event = new_wait->event, .address = block->address};
            HASH_ADD(hh, blocks->waits, event, sizeof wait->event, wait);
            block->waits++;
        }
    }
    blocks->new_waits.count = kept;
}

struct live_block *enter_block(struct live_blocks *blocks, uint64_t address, uint64_t thread) {
    if (blocks->new_waits.count) settle_new_waits(blocks, NULL, thread);
    struct live_block *stale = blocks->waits ? find_block(blocks, address) : NULL;
    if (stale && stale->block.is_freed) remove_block(blocks, stale, BLOCK_REUSABLE);
    struct live_block *entry = blocks->spare ? entry_at(blocks, blocks->spare) : new_entry(blocks),
                      *head = entry_at(blocks, 0);
    if (blocks->spare) blocks->spare = entry->next_in_bucket;
    entry->block.address = address;
    entry->older = head->older;
    entry->newer = 0;
    entry_at(blocks, head->older)->newer = entry->number;
    head->older = entry->number;
    put_in_bucket(blocks, entry);
    return entry;
}

void free_block(struct live_blocks *blocks, uint64_t address, uint64_t thread) {
    struct live_block *entry = find_block(blocks, address);
    if (entry && entry->block.is_freed) entry = NULL;
    if (blocks->new_waits.count) settle_new_waits(blocks, entry ? &entry->block : NULL, thread);
    if (!entry) return;
    entry->block.is_freed = true;
    blocks->on_change(blocks->listener, entry, BLOCK_FREED);
    if (!entry->block.waits) remove_block(blocks, entry, BLOCK_REUSABLE);
}

void follow_stream_waits(struct live_blocks *blocks, const struct record *record, uint64_t thread) {
    if (record->type == RECORD_EVENT_WAIT && blocks->new_waits.count < MAX_NEW_WAITS)
        PUSH(blocks->new_waits, (struct new_wait){thread, record->event.event});
    if (record->type == RECORD_EVENT_DONE)
        end_wait(blocks, record->event.event, record->event.was_awaited ? BLOCK_AWAITED : BLOCK_REUSABLE);
}

void live_blocks_clear(struct live_blocks *blocks) {
    HASH_FREE_ALL(blocks->waits);
    FOR_EACH (slab, blocks->slabs) free(*slab);
    free(blocks->slabs.items);
    free(blocks->buckets);
    free(blocks->new_waits.items);
    *blocks = (struct live_blocks){.on_change = blocks->on_change, .listener = blocks->listener};
}
