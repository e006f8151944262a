/* The allocator's own business: its lists, and its dealings with CUDA. */
#ifndef VRAMTRACE_REPLAY_BLOCKS_H
#define VRAMTRACE_REPLAY_BLOCKS_H

#include "replay/allocator.h"

#include <string.h>

/* The position of the first entry that is not below the size and order. */
static inline size_t list_search(const struct block_list *list, uint64_t size, uint64_t order) {
    const struct listed_block *low = list->entries.items;
    /* Without branches, which would be mispredicted half of the time. */
    for (size_t length = list->entries.count; length; length /= 2) {
        const struct listed_block *middle = low + length / 2;
        size_t is_below = (middle->size < size) | ((middle->size == size) & (middle->order < order));
        low += -is_below & (length - length / 2);
    }
    return list->entries.count ? (size_t)(low - list->entries.items) : 0;
}

void list_remove_at(struct block_list *, size_t at);

/* Puts an unlisted block in place of the entry, which moves less than a removal and an insertion would. */
void list_replace_at(struct block_list *, size_t at, struct cache_block *);

/* Into or out of the bucket's list that its state calls for. */
void list_block(struct cache_block *);
void unlist_block(struct cache_block *);

/* Unlisted, and mapped unless it is an expandable range. */
struct cache_block *new_segment(struct allocator *, struct bucket *, uint64_t size, bool is_expandable,
                                uint64_t recorded_address);
void drop_block(struct allocator *, struct cache_block *);

/* Cuts an unlisted block after size bytes, and returns the rest, also unlisted. */
struct cache_block *split_block(struct allocator *, struct cache_block *, uint64_t size);

/* Joins an unlisted block with the free neighbours that are mapped as it is, and lists it. */
void merge_and_list(struct allocator *, struct cache_block *);

bool reserve_bytes(struct allocator *, uint64_t bytes);

/* Expandable segments: one range of addresses for each bucket, mapped a page at a time. */
struct cache_block *map_expandable(struct allocator *, struct bucket *, uint64_t size, uint64_t recorded_address);
void unmap_free_pages(struct allocator *, struct cache_block *);

/* Giving cached memory back to CUDA. */
void collect_garbage(struct allocator *);
bool release_oversize_blocks(struct allocator *, struct bucket *, uint64_t size);

#endif
