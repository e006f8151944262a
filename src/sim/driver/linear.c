/* cuMemAlloc and cuMemFree. The card gives out whole granules, and blocks of up to half a granule share one. */
#include "sim/driver/driver.h"

struct gap {
    size_t offset, bytes;
    struct gap *next;
};

/* A granule that small blocks share. It goes back to the card with the last of them. */
struct chunk {
    char *base;
    size_t used;
    size_t refused;   /* the smallest size known not to fit */
    struct gap *gaps; /* in address order */
    struct chunk *prev, *next;
};

static size_t granule(void) { return sim_settings()->granularity; }

static int take(int device, size_t bytes, char **base) {
    TRY(device_take(device, bytes));
    *base = addresses_take(bytes);
    if (*base) return OK;
    device_give_back(device, bytes);
    return OUT_OF_MEMORY;
}

static void give_back(int device, char *base, size_t bytes) {
    addresses_give_back(base, bytes);
    device_give_back(device, bytes);
}

static char *carve(struct chunk *chunk, size_t bytes) {
    if (bytes >= chunk->refused) return NULL;
    for (struct gap **link = &chunk->gaps, *gap; (gap = *link); link = &gap->next) {
        if (gap->bytes < bytes) continue;
        char *base = chunk->base + gap->offset;
        gap->offset += bytes;
        gap->bytes -= bytes;
        if (!gap->bytes) {
            *link = gap->next;
            free(gap);
        }
        chunk->used += bytes;
        return base;
    }
    chunk->refused = bytes;
    return NULL;
}

static void merge_with_next(struct gap *gap) {
    struct gap *next = gap->next;
    if (!next || gap->offset + gap->bytes != next->offset) return;
    gap->bytes += next->bytes;
    gap->next = next->next;
    free(next);
}

static void add_gap(struct chunk *chunk, size_t offset, size_t bytes) {
    struct gap *before = NULL, **link = &chunk->gaps, *gap = NEW(struct gap);
    for (; *link && (*link)->offset < offset; link = &before->next) before = *link;
    *gap = (struct gap){offset, bytes, *link};
    *link = gap;
    merge_with_next(gap);
    if (before) merge_with_next(before);
    chunk->refused = SIZE_MAX;
}

static void give_back_small(struct region *region) {
    struct chunk *chunk = region->source;
    size_t bytes = round_up(region->bytes, SMALLEST_BLOCK);
    add_gap(chunk, (size_t)(region->base - chunk->base), bytes);
    chunk->used -= bytes;
    if (chunk->used) return;
    DL_DELETE(region->object.owner->chunks, chunk);
    give_back(region->device, chunk->base, granule());
    free(chunk->gaps);
    free(chunk);
}

static int allocate_small(struct context *context, size_t requested, char **address) {
    size_t bytes = round_up(requested, SMALLEST_BLOCK);
    struct chunk *chunk = context->chunks;
    char *base = NULL;
    while (chunk && !(base = carve(chunk, bytes))) chunk = chunk->next;
    if (chunk) {
        DL_DELETE(context->chunks, chunk);
    } else {
        TRY(take(context->device, granule(), &base));
        chunk = NEW(struct chunk);
        chunk->base = base;
        chunk->used = bytes;
        add_gap(chunk, bytes, granule() - bytes);
    }
    DL_PREPEND(context->chunks, chunk); /* the next request most likely fits here too */
    region_create(LINEAR, base, requested, context->device, context, give_back_small)->source = chunk;
    *address = base;
    return OK;
}

static void give_back_large(struct region *region) {
    give_back(region->device, region->base, round_up(region->bytes, granule()));
}

static int allocate(char **address, size_t bytes) {
    if (!address || !bytes) return INVALID_VALUE;
    TRY(capture_check_unsafe());
    struct context *context = context_current();
    if (round_up(bytes, SMALLEST_BLOCK) <= granule() / 2) return allocate_small(context, bytes, address);
    TRY(take(context->device, round_up(bytes, granule()), address));
    region_create(LINEAR, *address, bytes, context->device, context, give_back_large);
    return OK;
}

CALL(cuMemAlloc_v2, char **address, size_t bytes) {
    ENTER(NEEDS_CONTEXT);
    return allocate(address, bytes);
}

CALL(cuMemAllocPitch_v2, char **address, size_t *pitch, size_t width, size_t height, unsigned element_bytes) {
    ENTER(NEEDS_CONTEXT);
    if (!pitch || (element_bytes != 4 && element_bytes != 8 && element_bytes != 16)) return INVALID_VALUE;
    TRY(allocate(address, times(round_up(width, SMALLEST_BLOCK), height)));
    *pitch = round_up(width, SMALLEST_BLOCK);
    return OK;
}

int memory_free(char *address) {
    if (!address) return OK;
    struct region *region = region_starting_at(address);
    if (!region) return INVALID_VALUE;
    if (region->type == GRAPH_OWNED) return graph_memory_free(region);
    if (region->type != LINEAR && region->type != MANAGED && region->type != POOLED && region->type != BORROWED)
        return INVALID_VALUE;
    object_destroy(region);
    return OK;
}

CALL(cuMemFree_v2, char *address) {
    ENTER(NEEDS_CONTEXT);
    if (address) TRY(capture_check_unsafe());
    return memory_free(address);
}
