#include "replay/origins.h"

#include "base/search.h"

#include <string.h>

/* The backward pass of a captured step runs on autograd's own thread. */
uint64_t pool_in_use(const struct origins *origins, uint64_t thread, bool in_backward) {
    for (size_t i = origins->routes.count; i--;)
        if (origins->routes.items[i].thread == thread || in_backward) return origins->routes.items[i].pool;
    return 0;
}

void note_new_memory(struct origins *origins, uint64_t address, uint64_t size) {
    size_t from = COUNT_UP_TO(origins->starts, address - 1), to = COUNT_UP_TO(origins->starts, address + size - 1);
    if (to <= from) return;
    memmove(origins->starts.items + from, origins->starts.items + to,
            (origins->starts.count - to) * sizeof(struct range_start));
    origins->starts.count -= to - from;
}

struct origin origin_of_block(struct origins *origins, const struct block_record *block, uint64_t thread,
                              bool in_backward) {
    if (!block->stream && !origins->has_several) return origins->first;
    size_t at = COUNT_UP_TO(origins->starts, block->address);
    if (!block->stream) return at ? origins->starts.items[at - 1].origin : (struct origin){0};

    struct range_start start = {block->address, {block->stream, pool_in_use(origins, thread, in_backward)}};
    if (!origins->first.stream) origins->first = start.origin;
    origins->has_several |= origins->first.stream != start.origin.stream || origins->first.pool != start.origin.pool;
    origins->rises += origins->last_new_address && block->address > origins->last_new_address;
    origins->falls += block->address < origins->last_new_address;
    origins->last_new_address = block->address;
    if (at && origins->starts.items[at - 1].address == block->address) {
        origins->starts.items[at - 1] = start;
        return start.origin;
    }
    PUSH(origins->starts, start);
    memmove(origins->starts.items + at + 1, origins->starts.items + at,
            (origins->starts.count - 1 - at) * sizeof start);
    origins->starts.items[at] = start;
    return start.origin;
}

bool begin_routing(struct origins *origins, uint64_t pool, uint64_t thread) {
    PUSH(origins->routes, (struct route){pool, thread});
    FOR_EACH (known, origins->known_pools)
        if (*known == pool) return false;
    PUSH(origins->known_pools, pool);
    return true;
}

void end_routing(struct origins *origins, uint64_t pool) {
    size_t kept = 0;
    FOR_EACH (route, origins->routes)
        if (route->pool != pool) origins->routes.items[kept++] = *route;
    origins->routes.count = kept;
}

void origins_free(struct origins *origins) {
    free(origins->starts.items);
    free(origins->routes.items);
    free(origins->known_pools.items);
}
