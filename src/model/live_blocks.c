#include "model/live_blocks.h"

enum { MAX_NEW_WAITS = 1024 };

struct block *find_block(const struct live_blocks *blocks, uint64_t address) {
    struct live_block *found;
    HASH_FIND(hh, blocks->table, &address, sizeof address, found);
    return found ? &found->block : NULL;
}

static void remove_block(struct live_blocks *blocks, struct block *block) {
    struct live_block *entry = (struct live_block *)block;
    HASH_DEL(blocks->table, entry);
    entry->hh.next = blocks->spare;
    blocks->spare = entry;
}

/* Ties the thread's new events to the block, or drops them if there is none. */
static void settle_new_waits(struct live_blocks *blocks, struct block *block, uint64_t thread) {
    size_t kept = 0;
    FOR_EACH (new_wait, blocks->new_waits) {
        if (new_wait->thread != thread) {
            blocks->new_waits.items[kept++] = *new_wait;
        } else if (block) {
            note_event_done(blocks, new_wait->event);
            struct stream_wait *wait = NEW(struct stream_wait);
            *wait = (struct stream_wait){.event = new_wait->event, .address = block->address};
            HASH_ADD(hh, blocks->waits, event, sizeof wait->event, wait);
            block->waits++;
        }
    }
    blocks->new_waits.count = kept;
}

void add_block(struct live_blocks *blocks, const struct block *block, uint64_t thread) {
    settle_new_waits(blocks, NULL, thread);
    struct block *stale = blocks->waits ? find_block(blocks, block->address) : NULL;
    if (stale && stale->is_freed) remove_block(blocks, stale);
    struct live_block *entry = blocks->spare;
    if (entry)
        blocks->spare = entry->hh.next;
    else
        entry = NEW(struct live_block);
    entry->block = *block;
    HASH_ADD(hh, blocks->table, block.address, sizeof block->address, entry);
}

void release_block(struct live_blocks *blocks, struct block *block, uint64_t thread) {
    settle_new_waits(blocks, block, thread);
    block->is_freed = true;
    if (!block->waits) remove_block(blocks, block);
}

void note_event_wait(struct live_blocks *blocks, uint64_t event, uint64_t thread) {
    if (blocks->new_waits.count < MAX_NEW_WAITS) PUSH(blocks->new_waits, (struct new_wait){thread, event});
}

void note_event_done(struct live_blocks *blocks, uint64_t event) {
    struct stream_wait *wait;
    HASH_FIND(hh, blocks->waits, &event, sizeof event, wait);
    if (!wait) return;
    struct block *block = find_block(blocks, wait->address);
    if (block && block->waits && --block->waits == 0 && block->is_freed) remove_block(blocks, block);
    HASH_DEL(blocks->waits, wait);
    free(wait);
}

void live_blocks_free(struct live_blocks *blocks) {
    HASH_FREE_ALL(blocks->table);
    HASH_FREE_ALL(blocks->waits);
    for (struct live_block *entry = blocks->spare, *next; entry; entry = next) {
        next = entry->hh.next;
        free(entry);
    }
    free(blocks->new_waits.items);
    *blocks = (struct live_blocks){0};
}
