#include "replay/replay.h"

#include <string.h>

static void give_back(struct replay *replay, uint32_t slot) {
    if (slot >= replay->blocks.count || !replay->blocks.items[slot]) return;
    allocator_give_back(&replay->allocator, replay->blocks.items[slot]);
    replay->blocks.items[slot] = NULL;
}

static void await_streams(void *caller) {
    struct replay *replay = caller;
    FOR_EACH (slot, replay->held_back) give_back(replay, *slot);
    replay->held_back.count = 0;
}

static uint64_t on_card(const struct replay *replay) {
    return excess(replay->allocator.reserved, replay->asleep) + replay->outside + replay->overhead;
}

static uint64_t usable(const struct replay *replay) {
    return excess(replay->card.total + replay->card.spill, replay->unusable + replay->card.kept_back);
}

static void update_room(struct replay *replay) {
    replay->allocator.room = excess(usable(replay) + replay->asleep, replay->outside + replay->overhead);
}

void replay_init(struct replay *replay, struct allocator_config config, struct replay_card card,
                 enum address_order order, const struct catalog *catalog) {
    *replay = (struct replay){.catalog = catalog, .card = card, .overhead = card.least_overhead};
    replay->allocator = (struct allocator){.config = config,
                                           .total = card.total,
                                           .await_streams = await_streams,
                                           .caller = replay,
                                           .addresses.order = order};
    update_room(replay);
}

static void fail(struct replay *replay, const struct request *request) {
    replay->has_failed = true;
    replay->failure = *request;
}

/* Settings that keep ordinary segments inherit the recorded layout, with all its holes. */
static void add_old_segment(struct replay *replay, const struct request *request) {
    replay->old_rest =
        replay->allocator.config.is_expandable
            ? NULL
            : allocator_add_segment(&replay->allocator, request->size, request->stream, request->recorded_address);
    replay->old_rest_address = request->recorded_address;
}

static struct cache_block *place_block(struct replay *replay, const struct request *request) {
    struct cache_block *rest = replay->old_rest;
    uint64_t offset = request->recorded_address - replay->old_rest_address, size = request->recorded_size;
    replay->old_rest = NULL;
    if (!(request->flags & REQUEST_IS_OLD) || !rest || !size || size > excess(rest->size, offset))
        return allocator_take(&replay->allocator, request->size, request->stream, request->pool,
                              request->recorded_address);
    struct cache_block *block = allocator_carve(&replay->allocator, rest, offset, size);
    replay->old_rest = block->next;
    replay->old_rest_address += offset + size;
    return block;
}

static void take(struct replay *replay, const struct request *request) {
    struct cache_block *block = place_block(replay, request);
    while (replay->blocks.count <= request->slot) PUSH(replay->blocks, NULL);
    replay->blocks.items[request->slot] = block;
    RAISE(replay->peak_on_card, on_card(replay));
    if (replay->checks_recording && !(request->flags & REQUEST_IS_INVENTED))
        replay->differences +=
            block ? block->address != request->recorded_address || block->size != request->recorded_size
                  : !(request->flags & REQUEST_FAILED);
    if (block) return;
    if (request->flags & REQUEST_MAY_FAIL)
        replay->skipped += !(request->flags & REQUEST_FAILED);
    else
        fail(replay, request);
}

static void end_wait(struct replay *replay, uint32_t slot) {
    FOR_EACH (held, replay->held_back) {
        if (*held != slot) continue;
        *held = replay->held_back.items[--replay->held_back.count];
        return;
    }
}

static void change_room(struct replay *replay, const struct request *request) {
    bool takes_more = request->type == REQUEST_OUTSIDE && request->size > replay->outside;
    if (request->type == REQUEST_OUTSIDE) replay->outside = request->size;
    if (request->type == REQUEST_UNUSABLE) replay->unusable = request->size;
    if (request->type == REQUEST_ASLEEP) replay->asleep = request->size;
    if (request->type == REQUEST_OVERHEAD)
        replay->overhead = MAXIMUM(MINIMUM(request->size, replay->card.most_overhead), replay->card.least_overhead);
    update_room(replay);
    if (takes_more && on_card(replay) > usable(replay))
        fail(replay, request); /* no other library gets PyTorch's cache */
    else
        RAISE(replay->peak_on_card, on_card(replay));
}

void replay_feed(struct replay *replay, const struct request *request, size_t count) {
    struct allocator *allocator = &replay->allocator;
    for (const struct request *end = request + count; request < end && !replay->has_failed; request++) {
        switch (request->type) {
        case REQUEST_TAKE: take(replay, request); break;
        case REQUEST_GIVE_BACK:
            end_wait(replay, request->slot);
            give_back(replay, request->slot);
            break;
        case REQUEST_OLD_SEGMENT: add_old_segment(replay, request); break;
        case REQUEST_HOLD_BACK: PUSH(replay->held_back, request->slot); break;
        case REQUEST_EMPTY_CACHE: allocator_empty_cache(allocator, request->pool); break;
        case REQUEST_OUTSIDE:
        case REQUEST_UNUSABLE:
        case REQUEST_ASLEEP:
        case REQUEST_OVERHEAD: change_room(replay, request); break;
        case REQUEST_FRACTION: memcpy(&allocator->config.fraction, &request->size, sizeof(double)); break;
        case REQUEST_SETTINGS:
            free(parse_config(&allocator->config, catalog_text(replay->catalog, request->size)));
            break;
        case REQUEST_ROUTING: allocator->routes_to_pools = (unsigned)request->size; break;
        case REQUEST_POOL_USERS: allocator_change_pool_users(allocator, request->pool, (int)request->size); break;
        default: break;
        }
    }
}

void replay_free(struct replay *replay) {
    allocator_free(&replay->allocator);
    free(replay->blocks.items);
    free(replay->held_back.items);
}
