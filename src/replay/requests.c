#include "replay/requests.h"

#include "base/size.h"
#include "replay/config.h"
#include "replay/old_layout.h"
#include "replay/pool_routes.h"
#include "state/live_blocks.h"

enum { BATCH = 2048 };

struct source {
    const struct process *process;
    const struct device *device;
    struct trace_reader reader;
    struct driver_memory memory;
    struct live_blocks blocks; /* each tagged with its slot */
    struct pool_routes routes;
    struct origin first_origin;
    bool has_several_origins;
    uint64_t last_new_address, rises, falls;
    struct request_doubts doubts;
    request_sink *sink;
    void *sink_data;
    size_t count;
    struct request batch[BATCH];

    ARRAY(uint32_t) free_numbers, awaited;
    struct old_layout old;
    struct allocator_config config; /* the recorded one */
    uint64_t outside, overhead, unusable, asleep;
    bool sees_calls, was_refused, may_have_emptied, has_settings;
};

static struct request *emit(struct source *source, enum request_type type, uint64_t size) {
    if (source->count == BATCH) {
        source->sink(source->sink_data, source->batch, source->count);
        source->count = 0;
    }
    struct request *request = &source->batch[source->count++];
    *request = (struct request){.type = (uint8_t)type, .size = size, .position = source->reader.position};
    return request;
}

static uint32_t new_number(struct source *source) {
    if (source->free_numbers.count) return source->free_numbers.items[--source->free_numbers.count];
    return source->doubts.slots++;
}

static void give_back(struct source *source, uint32_t number) {
    emit(source, REQUEST_GIVE_BACK, 0)->slot = number;
    PUSH(source->free_numbers, number);
}

/* The recorded flush waited for these. A replay that needs no flush learns that they are done only now. */
static void give_back_awaited(struct source *source) {
    FOR_EACH (number, source->awaited) give_back(source, *number);
    source->awaited.count = 0;
}

/* With no hook on empty_cache, segments that went for no refusal's sake show that it was called. */
static void infer_empty_cache(struct source *source) {
    if (source->may_have_emptied && !source->was_refused && !source->sees_calls) {
        emit(source, REQUEST_EMPTY_CACHE, 0);
        source->doubts.inferred_empty_cache = true;
    }
    source->may_have_emptied = source->was_refused = false;
}

static struct request *emit_take(struct source *source, uint64_t size, uint32_t stack, struct origin origin) {
    infer_empty_cache(source);
    const struct place *place = place_of(source->process, stack);
    uint32_t number = new_number(source);
    struct request *request = emit(source, REQUEST_TAKE, size);
    request->slot = number;
    request->stack = stack;
    request->stream = origin.stream;
    request->pool = origin.pool;
    if (is_convolution_workspace(place)) request->flags |= REQUEST_MAY_FAIL;

    return request;
}

static uint64_t request_for(const struct source *source, const struct block_record *block) {
    if (block->slack) return excess(block->size, block->slack - 1);
    /* A new segment of just max_split_size_mb may serve a slightly smaller request, which larger blocks refused. */
    if (block->stream && block->size == source->config.max_split) return block->size - 512;
    return largest_request_within(&source->config, block->size);
}

/* Most jobs have one stream and no private pool, which spares them a search for each block. */
static struct origin origin_of(struct source *source, const struct block_record *block, uint64_t pool) {
    if (!block->stream) {
        if (!source->has_several_origins) return source->first_origin;
        struct origin found = origin_at(&source->memory, block->address);
        return found.stream ? found : source->first_origin;
    }
    struct origin origin = {block->stream, pool};
    set_origin(&source->memory, block->address, block->size, origin);
    if (!source->first_origin.stream) source->first_origin = origin;
    source->has_several_origins |= source->first_origin.stream != origin.stream || source->first_origin.pool != pool;
    source->rises += source->last_new_address && block->address > source->last_new_address;
    source->falls += block->address < source->last_new_address;
    source->last_new_address = block->address;
    return origin;
}

static void on_block(struct source *source, const struct block_record *block, enum request_flags flags) {
    struct block live = block_from_record(block, &source->process->catalog);
    uint32_t stack = live.stack;
    struct live_block *entry = add_block(&source->blocks, &live, source->reader.thread);
    bool in_backward = place_of(source->process, stack)->in_backward;
    uint64_t pool = block->stream ? pool_in_use(&source->routes, source->reader.thread, in_backward) : 0;
    struct origin origin = origin_of(source, block, pool);
    source->doubts.lacks_sizes |= !block->slack && block->size > MIB;
    struct request *request = emit_take(source, request_for(source, block), stack, origin);
    request->flags |= flags;
    request->recorded_address = block->address;
    request->recorded_size = block->size;
    entry->tag = request->slot;
    give_back_awaited(source);
}

static void on_block_change(void *listener, const struct live_block *entry, enum block_change change) {
    struct source *source = listener;
    uint32_t number = (uint32_t)entry->tag;
    if (change == BLOCK_FREED && entry->block.waits) emit(source, REQUEST_HOLD_BACK, 0)->slot = number;
    if (change == BLOCK_REUSABLE) give_back(source, number);
    if (change == BLOCK_AWAITED) PUSH(source->awaited, number);
}

static uint64_t held_segments(const struct source *source) {
    return source->memory.devices[source->device->index].held[ACCOUNT_SEGMENTS];
}

static uint64_t free_on_card(const struct source *source) {
    return excess(source->device->total, held_segments(source) + source->outside + source->overhead);
}

static void set_unusable(struct source *source, uint64_t bytes) {
    if (bytes != source->unusable) emit(source, REQUEST_UNUSABLE, source->unusable = bytes);
}

/* Not every free byte can be had. A refusal shows only the least that cannot, so a small remainder counts whole. */
static void learn_from_refusal(struct source *source, uint64_t size) {
    uint64_t free = free_on_card(source);
    if (free < size) return;
    source->doubts.met_unusable_memory = true;
    set_unusable(source, MAXIMUM(free - size + 1, MINIMUM(free, ROOM_TO_SPARE)));
}

/* It wanted more than there was, and that is all that is known. */
static void on_failure_of_unknown_size(struct source *source, uint64_t stack) {
    source->doubts.lacks_failed_size = true;
    emit(source, REQUEST_OUTSIDE, source->outside + free_on_card(source) + 1)->stack =
        catalog_stack_id(&source->process->catalog, stack);
}

static void on_failure(struct source *source, const struct failure_record *failure, bool is_last) {
    if (failure->flags & MEMORY_ON_HOST) return;
    if (!failure->size) {
        if (is_last) on_failure_of_unknown_size(source, failure->stack);
        return;
    }
    if (!(failure->flags & MEMORY_FROM_BLOCKS) && (is_last || failure->flags & MEMORY_BY_TORCH))
        learn_from_refusal(source, failure->size);
    if (!(failure->flags & MEMORY_BY_TORCH) && is_last)
        emit(source, REQUEST_OUTSIDE, source->outside + failure->size)->stack =
            catalog_stack_id(&source->process->catalog, failure->stack);
    if (!(failure->flags & MEMORY_BY_TORCH)) return;
    if (!(failure->flags & MEMORY_FROM_BLOCKS) && !is_last) {
        source->was_refused = true;
        return;
    }
    uint32_t stack = catalog_stack_id(&source->process->catalog, failure->stack);
    struct origin origin = {failure->stream, pool_in_use(&source->routes, source->reader.thread,
                                                         place_of(source->process, stack)->in_backward)};
    source->was_refused = true;
    struct request *request = emit_take(source, failure->requested ? failure->requested : failure->size, stack, origin);
    source->doubts.has_reactions |= !is_last && !(request->flags & REQUEST_MAY_FAIL);
    request->flags = REQUEST_FAILED | (is_last ? 0 : REQUEST_MAY_FAIL);
    if (!is_last) give_back(source, request->slot);
    give_back_awaited(source);
}

static void on_allocator_call(struct source *source, const struct allocator_call_record *call) {
    if (call->call != ALLOCATOR_EMPTY_CACHE && call->device != source->device->index) return;
    const struct catalog *catalog = &source->process->catalog;
    int users = 0;
    if (call->call == ALLOCATOR_EMPTY_CACHE) {
        emit(source, REQUEST_EMPTY_CACHE, 0)->pool = call->value;
        give_back_awaited(source);
    } else if (call->call == ALLOCATOR_FRACTION) {
        emit(source, REQUEST_FRACTION, call->value);
    } else if (call->call == ALLOCATOR_POOL_RELEASE) {
        users = -1;
    } else if (call->call == ALLOCATOR_POOL_BEGIN) {
        const struct python_frame_record *frame =
            &catalog->python.items[call->python_frame < catalog->python.count ? call->python_frame : 0];
        bool is_new = begin_routing(&source->routes, call->value, source->reader.thread);
        /* A MemPool object is a user of its pool too, from a call that we do not see. */
        users = 1 + (is_new && strcmp(catalog_text(catalog, frame->function), "use_mem_pool") == 0);
    } else if (call->call == ALLOCATOR_POOL_END) {
        end_routing(&source->routes, call->value);
    }
    if (users) emit(source, REQUEST_POOL_USERS, (uint64_t)users)->pool = call->value;
    if (call->call == ALLOCATOR_POOL_BEGIN || call->call == ALLOCATOR_POOL_END)
        emit(source, REQUEST_ROUTING, source->routes.open.count);
}

static void on_property(struct source *source, const struct property_record *property) {
    const struct catalog *catalog = &source->process->catalog;
    if (strcmp(catalog_text(catalog, property->key), property_key(PROPERTY_ALLOCATOR_SETTINGS)) != 0) return;
    bool is_from_environment =
        !source->has_settings && strcmp(catalog_text(catalog, property->value), recorded_settings(catalog)) == 0;
    source->has_settings = true;
    if (!is_from_environment) emit(source, REQUEST_SETTINGS, property->value);
}

static void on_driver_record(struct source *source, const struct record *record) {
    const struct device_memory *memory = &source->memory.devices[source->device->index];
    uint64_t segments = memory->held[ACCOUNT_SEGMENTS];
    driver_memory_apply(&source->memory, record, source->reader.thread);
    uint64_t asleep = source->memory.lent.asleep[source->device->index].segments;
    source->may_have_emptied |= memory->held[ACCOUNT_SEGMENTS] < segments;
    uint64_t outside = memory->held[ACCOUNT_OUTSIDE] + memory->held[ACCOUNT_UNCACHED] + memory->pool_idle;
    if (outside != source->outside)
        emit(source, REQUEST_OUTSIDE, outside)->stack =
            record->type == RECORD_ALLOC ? catalog_stack_id(&source->process->catalog, record->alloc.stack) : 0;
    source->outside = outside;
    if (asleep != source->asleep) emit(source, REQUEST_ASLEEP, source->asleep = asleep);
    if (record->type == RECORD_CARD && record->card.device == source->device->index) {
        uint64_t overhead =
            excess(excess(source->device->total, record->card.free), memory->held[ACCOUNT_SEGMENTS] + outside);
        /* A card that has spilled is full whatever the overhead. */
        emit(source, REQUEST_OVERHEAD,
             source->overhead = record->card.free ? overhead : MAXIMUM(overhead, source->overhead));
    }
    set_unusable(source, MINIMUM(source->unusable, free_on_card(source)));
}

static void restate_layout(struct source *source) {
    emit(source, REQUEST_OVERHEAD, source->overhead = source->old.overhead);
    on_driver_record(source, &(struct record){.type = RECORD_CHECKPOINT_END});
    arrange_old_layout(&source->old, &source->memory, source->device->index);
    FOR_EACH (range, source->old.ranges) {
        struct block_record first = {.address = range->address, .stream = range->stream};
        struct origin origin = origin_of(source, &first, 0);
        if (range->is_segment) {
            struct request *request = emit(source, REQUEST_OLD_SEGMENT, range->size);
            request->stream = origin.stream;
            request->recorded_address = range->address;
        }
        /* Which pool it belongs to is forgotten, so all of it counts as taken for good. */
        if (range->is_private) {
            struct request *request = emit_take(source, range->size, 0, origin);
            request->flags = range->is_segment ? REQUEST_IS_OLD : 0;
            request->recorded_address = range->address;
            request->recorded_size = range->size;
            continue;
        }
        for (size_t i = range->first_block; i < range->end_block; i++)
            on_block(source, &source->old.blocks.items[i], range->is_segment ? REQUEST_IS_OLD : 0);
    }
}

/* A replay starts at the last checkpoint, or with a snapshot's history, so only settings count before that. */
static void apply_before_start(struct source *source, const struct record *record) {
    driver_memory_apply(&source->memory, record, source->reader.thread);
    if (source->reader.is_in_summary || is_snapshot(source->process))
        note_old_layout(&source->old, record, source->device->index);
    if (record->type == RECORD_CHECKPOINT_END || (record->type == RECORD_BASELINE_END && is_snapshot(source->process)))
        source->doubts.starts_after = source->reader.position;
    if (record->type == RECORD_PROPERTY) on_property(source, &record->property);
    if (record->type == RECORD_ALLOCATOR_CALL && record->allocator_call.call == ALLOCATOR_FRACTION)
        on_allocator_call(source, &record->allocator_call);
}

static void apply(struct source *source, const struct record *record, bool is_last) {
    unsigned index = source->device->index;
    switch (record->type) {
    case RECORD_BLOCK:
        if (record->block.device == index) on_block(source, &record->block, 0);
        break;
    case RECORD_BLOCK_FREE: free_block(&source->blocks, record->block_free.address, source->reader.thread); break;
    case RECORD_EVENT_WAIT:
    case RECORD_EVENT_DONE: follow_stream_waits(&source->blocks, record, source->reader.thread); break;
    case RECORD_FAILURE:
        if (record->failure.device == index + 1) on_failure(source, &record->failure, is_last);
        break;
    case RECORD_ERROR:
        if (is_last) on_failure_of_unknown_size(source, record->error.stack);
        break;
    case RECORD_ALLOCATOR_CALL: on_allocator_call(source, &record->allocator_call); break;
    case RECORD_PROPERTY: on_property(source, &record->property); break;
    case RECORD_NODE_RUN: break;
    default: on_driver_record(source, record);
    }
}

/* A refusal that never reached CUDA shows a limit, which is at least what PyTorch did reserve. */
static void infer_fraction(struct source *source) {
    const struct card_state *moment = &source->device->moment;
    if (source->sees_calls || !moment->is_taken || !source->device->total) return;
    FOR_EACH (incident, source->process->incidents) {
        if (incident->position != moment->position || !(incident->flags & MEMORY_FROM_BLOCKS) || incident->code)
            continue;
        double fraction = (double)(source->device->peak_reserved + 1) / (double)source->device->total;
        memcpy(&emit(source, REQUEST_FRACTION, 0)->size, &fraction, sizeof fraction);
        source->doubts.inferred_fraction = true;
    }
}

struct request_doubts read_requests(const struct process *process, const struct trace_contents *contents,
                                    const struct device *device, uint64_t last_position, request_sink *sink,
                                    void *sink_data) {
    struct source *source = NEW(struct source);
    source->process = process;
    source->device = device;
    source->sink = sink;
    source->sink_data = sink_data;
    source->memory.catalog = &process->catalog;
    source->blocks = (struct live_blocks){.on_change = on_block_change, .listener = source};
    source->sees_calls = first_property(&process->catalog, PROPERTY_ALLOCATOR_CALLS);
    source->config = recorded_config(&process->catalog);
    infer_fraction(source);

    struct record record;
    uint64_t end = MINIMUM(last_position, process->records);
    reopen_trace_as(&source->reader, process, contents);
    bool has_started = !has_summary(contents) && !(process->header.snapshot & SNAPSHOT_STARTS_WARM);
    while (source->reader.position < end && trace_read(&source->reader, &record)) {
        if (!has_started && source->doubts.starts_after && !source->reader.is_in_summary) {
            restate_layout(source);
            has_started = true;
        }
        if (has_started)
            apply(source, &record, source->reader.position == last_position);
        else
            apply_before_start(source, &record);
    }
    sink(sink_data, source->batch, source->count);

    struct request_doubts doubts = source->doubts;
    doubts.addresses_fall = source->falls > source->rises;
    trace_reader_close(&source->reader);
    driver_memory_free(&source->memory);
    pool_routes_free(&source->routes);
    old_layout_free(&source->old);
    live_blocks_clear(&source->blocks);
    free(source->free_numbers.items);
    free(source->awaited.items);
    free(source);
    return doubts;
}
