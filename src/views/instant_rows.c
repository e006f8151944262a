#include "views/instant_rows.h"

static uint64_t origin_of(const struct block *block) {
    return (uint64_t)block->stack * ORIGINS_PER_STACK + block->category;
}

static int by_site_and_module(const struct place *first, const struct place *second) {
    int order = COMPARE(first->site->index, second->site->index);
    return order ? order
                 : strcmp(first->module_class ? first->module_class : "",
                          second->module_class ? second->module_class : "");
}

static int alike_places_together(const void *a, const void *b) {
    const struct place *first = *(const struct place *const *)a, *second = *(const struct place *const *)b;
    int order = by_site_and_module(first, second);
    return order ? order : COMPARE(first, second);
}

uint32_t *find_stand_ins(const struct places *places) {
    size_t count = places->catalog->stacks.count;
    ARRAY(const struct place *) order = {0};
    for (size_t i = 0; i < count; i++) PUSH(order, &places->of_stack[i]);
    SORT(order, alike_places_together);
    uint32_t *stand_ins = allocate(count, sizeof *stand_ins);
    const struct place *first = NULL;
    FOR_EACH (place, order) {
        if (!first || by_site_and_module(first, *place)) first = *place;
        stand_ins[*place - places->of_stack] = (uint32_t)(first - places->of_stack);
    }
    free(order.items);
    return stand_ins;
}

struct held_entry {
    uint64_t origin, bytes, count;
    UT_hash_handle hh;
};

static void add_held(struct held_entry **table, struct block block, const uint32_t *stand_ins) {
    if (stand_ins) block.stack = stand_ins[block.stack];
    uint64_t origin = origin_of(&block);
    struct held_entry *entry;
    HASH_FIND(hh, *table, &origin, sizeof origin, entry);
    if (!entry) {
        entry = NEW(struct held_entry);
        entry->origin = origin;
        HASH_ADD(hh, *table, origin, sizeof origin, entry);
    }
    entry->bytes += block.size;
    entry->count++;
}

static int most_held_first(const void *a, const void *b) {
    const uint64_t *first = ((const struct row *)a)->fields, *second = ((const struct row *)b)->fields;
    int order = COMPARE(second[HELD_BYTES], first[HELD_BYTES]);
    return order ? order : COMPARE(first[HELD_ORIGIN], second[HELD_ORIGIN]);
}

struct rows held_rows(const struct card_state *state, const uint32_t *stand_ins, size_t limit) {
    struct held_entry *table = NULL;
    FOR_EACH (block, state->blocks)
        if (!block->is_freed) add_held(&table, *block, stand_ins);
    FOR_EACH (block, state->direct) add_held(&table, *block, stand_ins);
    struct rows rows = {0};
    for (const struct held_entry *entry = table; entry; entry = entry->hh.next)
        PUSH(rows.list, (struct row){.fields = {entry->origin, entry->bytes, entry->count}});
    HASH_FREE_ALL(table);
    if (rows.list.count <= limit) return rows;

    SORT(rows.list, most_held_first);
    uint64_t bytes[CATEGORIES] = {0}, count[CATEGORIES] = {0};
    for (; rows.list.count > limit; rows.list.count--) {
        const uint64_t *fields = LAST(rows.list).fields;
        bytes[fields[HELD_ORIGIN] % ORIGINS_PER_STACK] += fields[HELD_BYTES];
        count[fields[HELD_ORIGIN] % ORIGINS_PER_STACK] += fields[HELD_COUNT];
    }
    for (uint64_t i = 0; i < CATEGORIES; i++)
        if (count[i]) PUSH(rows.list, (struct row){.fields = {ORIGINS_OF_THE_REST + i, bytes[i], count[i]}});
    return rows;
}

/* Blocks that end within a grain of a piece's start join it. */
static void add_pieces(struct rows *pieces, const struct block *blocks, size_t count, uint64_t grain) {
    for (const struct block *block = blocks, *end = blocks + count; block < end;) {
        const struct block *first = block, *largest = block;
        uint64_t bytes = 0;
        do {
            bytes += block->size;
            if (block->size > largest->size) largest = block;
            block++;
        } while (block < end && block->address + block->size - first->address <= grain);
        uint64_t gaps = excess(block[-1].address + block[-1].size - first->address, bytes);
        PUSH(pieces->list,
             (struct row){.fields = {first->address, bytes, origin_of(largest), (uint64_t)(block - first), gaps}});
    }
}

static int most_free_first(const void *a, const void *b) {
    const struct segment *first = *(const struct segment *const *)a, *second = *(const struct segment *const *)b;
    return first->free != second->free ? COMPARE(second->free, first->free) : COMPARE(first, second);
}

void layout_rows(const struct card_state *state, size_t limit, struct rows *segments, struct rows *pieces) {
    ARRAY(const struct segment *) shown = {0};
    FOR_EACH (segment, state->segments) PUSH(shown, segment);
    SORT(shown, most_free_first);
    shown.count = MINIMUM(shown.count, limit / 4);
    FOR_EACH (each, shown) {
        const struct segment *segment = *each;
        PUSH(segments->list, (struct row){.fields = {segment->address, segment->size, segment->free, segment->stack,
                                                     segment->is_expandable}});
    }
    for (uint64_t grain = 0;; grain = grain ? grain * 4 : 4096) {
        pieces->list.count = 0;
        FOR_EACH (each, shown)
            if ((*each)->block_count)
                add_pieces(pieces, state->blocks.items + (*each)->first_block, (*each)->block_count, grain);
        if (pieces->list.count <= limit || grain > UINT64_MAX / 4) break;
    }
    free(shown.items);
}
