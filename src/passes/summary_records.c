#include "passes/summary_records.h"

#include "passes/history.h"

static bool is_wanted(const struct device *only, uint64_t device) { return !only || only->index == device; }

static void add_allocation(struct bytes *bytes, const struct allocation *allocation) {
    bool by_torch = allocation->account == ACCOUNT_SEGMENTS || allocation->account == ACCOUNT_UNCACHED;
    struct alloc_record record = {.space = allocation->id.space,
                                  .key = allocation->id.key,
                                  .size = allocation->size,
                                  .kind = allocation->kind,
                                  .device = allocation->device,
                                  .stack = allocation->stack,
                                  .flags = allocation->account == ACCOUNT_HOST ? MEMORY_ON_HOST
                                           : by_torch                          ? MEMORY_BY_TORCH
                                                                               : 0,
                                  .context = allocation->context,
                                  .pool = allocation->pool,
                                  .stream = allocation->origin.stream,
                                  .step = allocation->step};
    record.flags |= (allocation->in_graph ? MEMORY_IN_GRAPH : 0) | (allocation->is_private ? MEMORY_PRIVATE : 0) |
                    (allocation->is_lent ? MEMORY_LENT : 0);
    uint32_t references = 0;
    do add_row(bytes, RECORD_ALLOC, &record, sizeof record);
    while (++references < allocation->references && allocation->kind == MEMORY_BORROWED);
    for (; references < allocation->references; references++) ADD_ROW(bytes, RECORD_RETAIN, retain, record.key);
}

static void add_driver_memory(struct bytes *bytes, const struct driver_memory *memory, const struct device *only) {
    for (const struct allocation *each = memory->allocations; each; each = each->hh.next)
        if (is_wanted(only, each->device)) add_allocation(bytes, each);
    FOR_EACH_RANGE (const struct mapping, page, &memory->mappings)
        if (is_wanted(only, page->backing->device))
            ADD_ROW(bytes, RECORD_MAP, page, page->address, page->size, page->backing->id.key, page->origin.stream, 0);
    FOR_EACH_RANGE (const struct lent_range, range, &memory->lent.ranges)
        if (range->is_asleep && is_wanted(only, range->device))
            ADD_ROW(bytes, RECORD_MAP, page, range->address, range->size, 0, range->origin.stream, range->device + 1);
    for (const struct allocation *each = memory->allocations; each; each = each->hh.next)
        if (is_wanted(only, each->device) && !each->references)
            ADD_ROW(bytes, RECORD_FREE, free, each->id.space, each->id.key);
    FOR_EACH (pool, memory->pools)
        if (is_wanted(only, pool->device))
            ADD_ROW(bytes, RECORD_POOL, pool, pool->handle, pool->device, pool->reserved);
}

/* A block that waits for other streams is restated as it came to do so. */
static void add_block_rows(struct bytes *bytes, const struct live_blocks *blocks, const struct block *block) {
    ADD_ROW(bytes, RECORD_BLOCK, block, .address = block->address, .size = block->size, .stack = block->stack,
            .slack = block->requested ? block->size - block->requested + 1 : 0,
            .flags = block->in_graph ? BLOCK_IN_GRAPH : 0, .device = block->device, .step = block->step,
            .shape = block->shape, .instance = block->instance, .thread = block->thread);
    if (!block->is_freed) return;
    for (const struct stream_wait *wait = blocks->waits; wait; wait = wait->hh.next)
        if (wait->address == block->address) ADD_ROW(bytes, RECORD_EVENT_WAIT, event, .event = wait->event);
    ADD_ROW(bytes, RECORD_BLOCK_FREE, block_free, block->address, block->size, block->device);
}

static void add_card(struct bytes *bytes, const struct playback *playback, unsigned device) {
    const struct card_view *view = &playback->cards[device];
    if (!view->was_seen) return;
    ADD_ROW(bytes, RECORD_CARD_VIEW, card_view, device, view->time, view->context, view->managed, view->others,
            view->unattributed, view->others_are_inferred, view->unlisted, view->withheld);
    FOR_EACH (neighbour, view->neighbours)
        ADD_ROW(bytes, RECORD_NEIGHBOUR, card_process, .pid = neighbour->pid, .bytes = neighbour->bytes,
                .command = catalog_text_id(&playback->process->catalog, neighbour->command));
}

static void add_steps(struct bytes *bytes, const struct steps *steps) {
    uint64_t flags = steps->is_model_loop * STEP_IS_MODEL_LOOP | steps->has_graph * STEP_HAS_GRAPH |
                     steps->awaits_backward * STEP_AWAITS_BACKWARD | steps->had_backward * STEP_HAD_BACKWARD |
                     steps->last_had_backward * STEP_LAST_HAD_BACKWARD | steps->after_backward * STEP_AFTER_BACKWARD |
                     steps->has_trained * STEP_HAS_TRAINED | steps->builds_graph * STEP_BUILDS_GRAPH;
    ADD_ROW(bytes, RECORD_STEP_STATE, step_state, steps->begun, steps->model_steps, steps->number, steps->marks, flags,
            steps->root_call, steps->first_stack, steps->first_key, steps->last_key, steps->graph_bytes_at_repeat,
            steps->repeats, steps->most_repeats_before_backward);
    add_row(bytes, RECORD_TRAINING, &steps->training, sizeof steps->training);
    for (const struct anchor *anchor = steps->anchors; anchor; anchor = anchor->hh.next)
        ADD_ROW(bytes, RECORD_ANCHOR, anchor, anchor->key, anchor->last_step, anchor->turns);
    for (size_t frame = 0; frame < steps->graphs.count; frame++) {
        const struct graph_use *graph = &steps->graphs.items[frame];
        bool is_trained = steps->process->is_trained.items[frame];
        if (is_trained || graph->last_step)
            ADD_ROW(bytes, RECORD_GRAPH_USE, graph_use, frame, is_trained, graph->last_step,
                    graph->steps_without_backward, graph->was_dropped);
    }
}

void begin_checkpoint(struct bytes *bytes, const struct playback *playback, const struct device *only) {
    add_row(bytes, RECORD_CHECKPOINT, NULL, 0);
    FOR_EACH (context, playback->contexts) add_row(bytes, RECORD_CONTEXT, context, sizeof *context);
    add_driver_memory(bytes, &playback->memory, only);
    FOR_EACH_LIVE_BLOCK (entry, &playback->blocks)
        if (is_wanted(only, entry->block.device)) add_block_rows(bytes, &playback->blocks, &entry->block);
    FOR_EACH_DEVICE (device, playback->process)
        if (is_wanted(only, device->index)) add_card(bytes, playback, device->index);
    FOR_EACH (entry, playback->listed) add_row(bytes, RECORD_CARD_PROCESS, entry, sizeof *entry);
    add_steps(bytes, &playback->steps);
}

void end_checkpoint(struct bytes *bytes, const struct playback *playback) {
    ADD_ROW(bytes, RECORD_CHECKPOINT_END, checkpoint_end, playback->reader.position, playback->reader.time,
            playback->frees);
}

/* Rows of zeros are left out. */
static void add_series(struct bytes *bytes, enum series_kind kind, const uint64_t *values, size_t count) {
    for (size_t first = 0; first < count; first += SERIES_ROW) {
        struct series_record row = {.kind = kind, .first = first};
        uint64_t any = 0;
        for (size_t i = 0; i < SERIES_ROW && first + i < count; i++) any |= row.values[i] = values[first + i];
        if (any) add_row(bytes, RECORD_SERIES, &row, sizeof row);
    }
}

static void add_timeline(struct bytes *bytes, enum series_kind kind, struct timeline *timeline, unsigned point,
                         uint64_t now) {
    timeline_change(timeline, point, now, now);
    add_series(bytes, kind, timeline->points, point + 1);
}

static void add_device_history(struct bytes *bytes, const struct playback *playback, struct device *device) {
    ADD_ROW(bytes, RECORD_PEAKS, peaks, device->index, device->has_blocks, device->peak_allocated,
            device->peak_reserved, device->peak_in_use, device->peak_position, device->peak_managed,
            device->peak_borrowed);
    add_timeline(bytes, SERIES_IN_USE, &device->in_use, playback->point, playback->in_use[device->index]);
    add_timeline(bytes, SERIES_RESERVED, &device->reserved, playback->point, playback->reserved[device->index]);
    uint64_t floors[MAX_STEP_SAMPLES], peaks[MAX_STEP_SAMPLES];
    for (size_t i = 0; i < device->steps.count; i++) {
        floors[i] = device->steps.items[i].floor;
        peaks[i] = device->steps.items[i].peak;
    }
    add_series(bytes, SERIES_STEP_FLOORS, floors, device->steps.count);
    add_series(bytes, SERIES_STEP_PEAKS, peaks, device->steps.count);
    FOR_EACH (each, device->histories) {
        struct site_history *history = *each;
        ADD_ROW(bytes, RECORD_SITE, site, device->index, history->stack, history->largest, history->allocations);
        add_timeline(bytes, SERIES_OF_SITE, &history->timeline, playback->point, history->live);
        add_series(bytes, SERIES_AT_STEPS, history->at_steps, device->steps.count);
    }
}

void add_histories(struct bytes *bytes, const struct playback *playback) {
    add_series(bytes, SERIES_TIMES, playback->process->timeline_times, playback->point + 1);
    bool is_first = true;
    FOR_EACH_DEVICE (device, playback->process) {
        for (size_t i = 0; is_first && i < device->steps.count; i++) {
            const struct step_sample *sample = &device->steps.items[i];
            ADD_ROW(bytes, RECORD_STEP_SAMPLE, step_sample, sample->step, sample->number, sample->position,
                    sample->time, sample->is_model_step);
        }
        is_first = false;
        add_device_history(bytes, playback, device);
    }
}
