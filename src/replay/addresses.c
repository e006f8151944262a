#include "replay/addresses.h"

#include <string.h>

/* Above any real address. A falling order is a rising one, mirrored. */
#define FIRST_ADDRESS ((uint64_t)1 << 60)
#define MIRROR ((uint64_t)1 << 62)

static uint64_t oriented(const struct address_space *space, uint64_t start, uint64_t size) {
    return space->order == ORDER_FALLING ? MIRROR - start - size : start;
}

static void remove_gap(struct address_space *space, struct gap *gap) {
    memmove(gap, gap + 1, (size_t)(&LAST(space->gaps) - gap) * sizeof *gap);
    space->gaps.count--;
}

uint64_t take_addresses(struct address_space *space, uint64_t size, uint64_t recorded) {
    if (space->order == ORDER_RECORDED && recorded) return recorded;
    FOR_EACH (gap, space->gaps) {
        if (gap->size < size) continue;
        uint64_t start = gap->start;
        gap->start += size;
        if (!(gap->size -= size)) remove_gap(space, gap);
        return oriented(space, start, size);
    }
    space->top += size;
    return oriented(space, FIRST_ADDRESS + space->top - size, size);
}

void return_addresses(struct address_space *space, uint64_t address, uint64_t size) {
    if (space->order == ORDER_RECORDED) return;
    struct gap freed = {oriented(space, address, size), size};
    size_t at = 0;
    while (at < space->gaps.count && space->gaps.items[at].start < freed.start) at++;
    PUSH(space->gaps, freed);
    struct gap *gap = &space->gaps.items[at];
    memmove(gap + 1, gap, (space->gaps.count - 1 - at) * sizeof *gap);
    *gap = freed;
    if (gap < &LAST(space->gaps) && gap->start + gap->size == gap[1].start) {
        gap->size += gap[1].size;
        remove_gap(space, gap + 1);
    }
    if (at && gap[-1].start + gap[-1].size == gap->start) {
        gap[-1].size += gap->size;
        remove_gap(space, gap--);
    }
    if (gap->start + gap->size == FIRST_ADDRESS + space->top) {
        space->top -= gap->size;
        remove_gap(space, gap);
    }
}
