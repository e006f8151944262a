/* The second reading of a trace, which keeps every live block and takes the card states. */
#include "passes/playback.h"

#include "passes/history.h"
#include "passes/playback_state.h"
#include "passes/resume.h"
#include "state/naming.h"

static inline void count_event(struct playback *playback) {
    if (playback->is_revisit || playback->reader.is_in_summary) return;
    while (playback->events >= playback->next_point_at && playback->point + 1 < TIMELINE_POINTS) {
        set_point(playback, playback->point + 1);
        playback->process->timeline_times[playback->point] = playback->reader.time;
    }
    playback->events++;
}

static inline uint64_t waking_blocks(const struct playback *playback, unsigned device) {
    return excess(playback->block_bytes[device], playback->memory.lent.asleep[device].blocks);
}

static inline __attribute__((always_inline)) void update_totals(struct playback *playback, struct device *device) {
    unsigned index = device->index;
    const struct device_memory *memory = &playback->memory.devices[index];
    uint64_t direct = memory->held[ACCOUNT_UNCACHED] + memory->held[ACCOUNT_OUTSIDE];
    uint64_t in_use = waking_blocks(playback, index) + direct;
    uint64_t reserved = memory->held[ACCOUNT_SEGMENTS] + memory->pool_idle + direct;
    bool is_new = !playback->reader.is_in_summary;
    if (is_new && !playback->is_revisit) {
        timeline_change(&device->in_use, playback->point, playback->in_use[index], in_use);
        timeline_change(&device->reserved, playback->point, playback->reserved[index], reserved);
        if (!playback->is_for_summary)
            note_local_peak(&device->local_peaks, (struct local_peak){playback->reader.position, in_use, reserved});
    }
    playback->in_use[index] = in_use;
    playback->reserved[index] = reserved;
    if (is_new && device->steps.count && !playback->is_past_moment) RAISE(LAST(device->steps).peak, in_use);
}

static void step_began(struct playback *playback) {
    for (unsigned i = 0; i < playback->device_limit; i++)
        step_size_next(&playback->step_sizes[i], playback->steps.last_had_backward);
    if (playback->is_past_moment) return;
    uint64_t *starts = playback->process->step_starts, position = playback->reader.position;
    starts[2] = starts[1];
    starts[1] = starts[0];
    starts[0] = position;
    struct step_sample sample = {.step = playback->steps.begun,
                                 .number = playback->steps.number,
                                 .position = position,
                                 .time = playback->reader.time,
                                 .is_model_step = playback->steps.is_model_loop};
    sample_step(playback->process, sample, &playback->step_stride, playback->in_use);
}

static bool is_charged_to_site(const struct allocation *allocation) {
    return allocation->account == ACCOUNT_OUTSIDE || allocation->account == ACCOUNT_UNCACHED;
}

static inline void categorise(struct block *block, const struct place *place, bool follows_node) {
    block->in_graph = (follows_node || place->is_compiled_graph) && place->category != CATEGORY_WORKSPACE &&
                      place->category != CATEGORY_WEIGHTS;
    block->category = (uint8_t)(block->in_graph ? CATEGORY_ACTIVATIONS : place->category);
}

static struct block as_block(const struct playback *playback, const struct allocation *allocation) {
    struct block block = {.address = allocation->id.key,
                          .size = allocation->size,
                          .stack = allocation->stack,
                          .step = allocation->step,
                          .category = CATEGORY_OUTSIDE};
    const struct place *place = place_of(playback->process, block.stack);
    if (allocation->account == ACCOUNT_UNCACHED)
        categorise(&block, place, allocation->in_graph);
    else if (place->is_marked && place->category != CATEGORY_ACTIVATIONS)
        block.category = (uint8_t)place->category;
    return block;
}

static void on_allocation(void *listener, const struct allocation *allocation, bool added) {
    struct playback *playback = listener;
    struct device *device = used_device(playback, allocation->device);
    if (!device) return;
    if (is_charged_to_site(allocation)) {
        playback->counted[device->index] = 0;
        playback->frees += !added;
        struct block block = as_block(playback, allocation);
        if (added && !playback->reader.is_in_summary) {
            if (begins_step(&playback->steps, block.stack, allocation->instance, block.in_graph)) step_began(playback);
            driver_memory_set_step(&playback->memory, allocation->id, block.step = playback->steps.begun);
        }
        if (block.in_graph) note_graph_block(&playback->steps, &block, added);
        if (!playback->is_for_summary)
            step_size_note(&playback->step_sizes[device->index], &block, added, playback->steps.begun);
        if (!playback->is_revisit)
            change_site(playback->process, device, playback->point, allocation->stack, allocation->size, added);
    }
    update_totals(playback, device);
}

static inline __attribute__((always_inline)) void change_block(struct playback *playback, const struct block *block,
                                                               bool added) {
    struct device *device = playback->process->devices[block->device];
    playback->block_bytes[block->device] += added ? block->size : -block->size;
    note_lent_block(&playback->memory.lent, block->address, block->size, added);
    playback->frees += !added;
    if (block->in_graph) note_graph_block(&playback->steps, block, added);
    if (!playback->is_for_summary)
        step_size_note(&playback->step_sizes[block->device], block, added, playback->steps.begun);
    if (!playback->is_revisit)
        change_site(playback->process, device, playback->point, block->stack, block->size, added);
    update_totals(playback, device);
}

static void on_block(struct playback *playback, const struct block_record *record) {
    if (!used_device(playback, record->device)) return;
    struct block *block = &enter_block(&playback->blocks, record->address, playback->reader.thread)->block;
    fill_block(block, record, &playback->process->catalog);
    categorise(block, place_of(playback->process, block->stack), record->flags & BLOCK_IN_GRAPH);
    bool is_restated = playback->reader.is_in_summary;
    if (!is_restated && begins_step(&playback->steps, block->stack, record->instance, block->in_graph))
        step_began(playback);
    block->step = is_restated ? (uint32_t)record->step : playback->steps.begun;
    block->thread = (uint32_t)(is_restated ? record->thread : playback->reader.thread);
    if (record->stream)
        set_origin(&playback->memory, block->address, block->size, (struct origin){.stream = record->stream});
    change_block(playback, block, true);
}

static void on_block_change(void *playback, const struct live_block *entry, enum block_change change) {
    if (change == BLOCK_FREED) change_block(playback, &entry->block, false);
}

static void on_card(struct playback *playback, const struct card_record *card) {
    const struct device *device = used_device(playback, card->device);
    if (device) {
        const struct device_memory *memory = &playback->memory.devices[card->device];
        struct card_sample sample = {.total = device->total,
                                     .free = card->free,
                                     .withheld = card->withheld,
                                     .time = playback->reader.time,
                                     .own_pid = playback->process->header.pid,
                                     .has_context = playback->reserved[card->device] > 0,
                                     .listed = playback->listed.items,
                                     .listed_count = playback->listed.count};
        FOR_EACH (context, playback->contexts) {
            sample.has_context |= context->device == card->device;
            sample.context_cost += context->device == card->device ? context->cost : 0;
        }
        sample.has_context &= knows_card(device);
        view_card(&playback->cards[card->device], &sample, memory, &playback->process->catalog);
    }
    playback->listed.count = 0;
}

static void on_context_end(struct playback *playback, uint64_t handle) {
    size_t kept = 0;
    FOR_EACH (context, playback->contexts) {
        if (context->context != handle) playback->contexts.items[kept++] = *context;
    }
    playback->contexts.count = kept;
}

static void apply_other(struct playback *playback, const struct record *record) {
    switch (record->type) {
    case RECORD_NODE_RUN:
        if (backward_begins_step(&playback->steps, record->node_run.forward)) step_began(playback);
        note_node_run(&playback->steps, record->node_run.forward);
        return;
    case RECORD_EVENT_WAIT:
    case RECORD_EVENT_DONE: follow_stream_waits(&playback->blocks, record, playback->reader.thread); return;
    case RECORD_STEP:
        mark_step(&playback->steps);
        step_began(playback);
        return;
    case RECORD_CARD_PROCESS:
        if (!record->card_process.is_command_only && playback->listed.count < MAX_LISTED_PROCESSES)
            PUSH(playback->listed, record->card_process);
        return;
    case RECORD_TOTALS:
        if (!record->totals.reserved && used_device(playback, record->totals.device) &&
            !can_see(&playback->process->catalog, SEES_BLOCKS))
            playback->counted[record->totals.device] = record->totals.allocated + 1;
        return;
    case RECORD_CARD: on_card(playback, &record->card); return;
    case RECORD_CONTEXT: PUSH(playback->contexts, record->context); return;
    case RECORD_CONTEXT_END: on_context_end(playback, record->context_end.context); break;
    case RECORD_ALLOC:
    case RECORD_FREE: count_event(playback); break;
    default:
        if (class_of(record->type) == CLASS_SUMMARY) resume_from(playback, record);
    }
    driver_memory_apply(&playback->memory, record, playback->reader.thread);
    if (record->type == RECORD_POOL && used_device(playback, record->pool.device))
        update_totals(playback, playback->process->devices[record->pool.device]);
}

static inline void apply(struct playback *playback, const struct record *record) {
    if (record->type == RECORD_BLOCK) {
        count_event(playback);
        on_block(playback, &record->block);
    } else if (record->type == RECORD_BLOCK_FREE) {
        count_event(playback);
        free_block(&playback->blocks, record->block_free.address, playback->reader.thread);
    } else {
        apply_other(playback, record);
    }
}

static void hold_block(struct playback *playback, struct usage_builder *builder, const struct block *block) {
    struct site_usage *usage = add_usage(builder, block->stack, block->size, block->category);
    if (!block->in_graph) return;
    uint32_t unused_steps = unused_graph_steps(&playback->steps, block);
    usage->graph_bytes += block->size;
    usage->unused_graph += unused_steps ? block->size : 0;
    RAISE(usage->unused_steps, unused_steps);
    if (!playback->process->is_trained.items[place_of(playback->process, block->stack)->graph_frame])
        usage->never_trained += block->size;
}

static void hold_live_block(struct playback *playback, struct usage_builder *builder, const struct block *block) {
    if (block->is_freed)
        builder->state->awaiting_streams += block->size;
    else
        hold_block(playback, builder, block);
}

static struct usage_builder begin_card_state(const struct playback *playback, struct card_state *state) {
    const struct training_record *training = &playback->steps.training;
    uint64_t since_training = excess(playback->steps.begun, training->last_step);
    unsigned turns = turns_in_step(&playback->steps);
    /* A new model starts its own count, but the rate of growth is for all training steps. */
    bool has_begun_again = since_training <= 1 && playback->steps.is_model_loop && !playback->process->marked_steps &&
                           (playback->steps.builds_graph || playback->steps.after_backward) &&
                           playback->steps.number < training->steps;
    bool is_counted_by_training = turns > 1 || has_begun_again;
    *state = (struct card_state){.is_taken = true,
                                 .position = playback->reader.position,
                                 .time = playback->reader.time,
                                 .point = playback->point,
                                 .step = is_counted_by_training ? training->steps + (since_training > 0)
                                                                : playback->steps.number,
                                 .trained_steps = training->steps,
                                 .since_training = since_training,
                                 .turns_in_step = turns,
                                 .builds_graph = playback->steps.builds_graph,
                                 .steps_begun = playback->steps.begun,
                                 .places = &playback->process->places,
                                 .is_model_step = playback->steps.is_model_loop,
                                 .frees = playback->frees};
    return begin_usage(state, &playback->process->places);
}

static void take_card_state(struct playback *playback, const struct device *device, struct card_state *state) {
    struct usage_builder builder = begin_card_state(playback, state);
    if (state == &device->moment || state == &device->at_census)
        state->census = census_at(&playback->process->censuses, playback->reader.position);
    if (awaits_first_backward(state)) state->step = 1;
    FOR_EACH_LIVE_BLOCK (entry, &playback->blocks) {
        if (entry->block.device != device->index) continue;
        if (is_asleep(&playback->memory.lent, entry->block.address))
            PUSH(state->sleeping, entry->block);
        else
            PUSH(state->blocks, entry->block);
    }
    settle_categories(&playback->process->places, state);
    FOR_EACH (block, state->blocks) hold_live_block(playback, &builder, block);
    for (const struct allocation *each = playback->memory.allocations; each; each = each->hh.next) {
        if (each->device != device->index || !is_charged_to_site(each)) continue;
        PUSH(state->direct, as_block(playback, each));
        hold_block(playback, &builder, &LAST(state->direct));
    }
    build_segments(&builder, &playback->memory, device->index);
    finish_usage(&builder);

    const struct device_memory *memory = &playback->memory.devices[device->index];
    state->step_estimate = step_size_estimate(&playback->step_sizes[device->index]);
    state->pool_idle = memory->pool_idle;
    state->card = copy_card_view(&playback->cards[device->index]);
    state->asleep = playback->memory.lent.asleep[device->index].blocks;
    state->spilled = spilled_bytes(device->total, device->traits, memory, &state->card);
    state->overcounted = fill_ledger(state->ledger, device->total + state->spilled,
                                     waking_blocks(playback, device->index), memory, &state->card);
    if (!playback->counted[device->index]) return;
    state->is_counted = true;
    state->cached_free = excess(state->ledger[ROW_TENSORS], playback->counted[device->index] - 1);
    state->ledger[ROW_TENSORS] -= state->cached_free;
    state->ledger[ROW_CACHED] += state->cached_free;
}

static void take_pinned_state(struct playback *playback) {
    struct usage_builder builder = begin_card_state(playback, &playback->process->pinned);
    for (const struct allocation *each = playback->memory.allocations; each; each = each->hh.next)
        if (each->account == ACCOUNT_HOST) add_usage(&builder, each->stack, each->size, CATEGORY_OTHER);
    finish_usage(&builder);
}

static void reach_moment(struct playback *playback) {
    playback->is_past_moment = true;
    FOR_EACH_DEVICE (device, playback->process) take_card_state(playback, device, &device->moment);
    take_pinned_state(playback);
}

/* The next position after this one at which a device peaks. */
static uint64_t take_peak_states(struct playback *playback) {
    uint64_t next = UINT64_MAX;
    FOR_EACH_DEVICE (device, playback->process) {
        if (device->peak_position > playback->reader.position)
            next = MINIMUM(next, device->peak_position);
        else if (device->peak_position && !device->peak.is_taken)
            take_card_state(playback, device, &device->peak);
    }
    return next;
}

static void finish(struct playback *playback) {
    struct process *process = playback->process;
    const struct steps *steps = &playback->steps;
    /* A loop that came before the first pass of training only set it up. */
    uint64_t repeats =
        steps->model_steps || (steps->is_model_loop && steps->has_graph) ? steps->model_steps : steps->begun - 1;
    process->steps = process->marked_steps ? process->marked_steps : repeats + (repeats > 0);
    if (!process->pinned.is_taken) take_pinned_state(playback);
    while (playback->point + 1 < TIMELINE_POINTS) process->timeline_times[++playback->point] = process->last_time;
    FOR_EACH_DEVICE (device, process) {
        if (!device->peak.is_taken) take_card_state(playback, device, &device->peak);
        update_totals(playback, device);
        finish_histories(device);
    }
}

void begin_playback(struct playback *playback, struct process *process) {
    *playback = (struct playback){.process = process, .step_stride = 1};
    playback->memory =
        (struct driver_memory){.on_change = on_allocation, .listener = playback, .catalog = &process->catalog};
    playback->blocks = (struct live_blocks){.on_change = on_block_change, .listener = playback};
    steps_init(&playback->steps, process);
    process->timeline_times[0] = process->header.start_time;
}

static void open_playback(struct playback *playback, struct process *process) {
    begin_playback(playback, process);
    FOR_EACH_DEVICE (device, process) playback->device_limit = device->index + 1;
    playback->timeline_events = process->events;
    set_point(playback, 0);
    steps_learn(&playback->steps);
    reopen_trace(&playback->reader, process);
}

static bool read_record(struct playback *playback, struct record *record) {
    return playback->reader.position < playback->process->records && trace_read(&playback->reader, record);
}

void play_up_to(struct playback *playback, uint64_t position) {
    struct record record;
    while (playback->reader.position < position && read_record(playback, &record)) apply(playback, &record);
}

void end_playback(struct playback *playback) {
    for (int i = 0; i < TRACE_MAX_DEVICES; i++) {
        free(playback->cards[i].neighbours.items);
        step_size_free(&playback->step_sizes[i]);
    }
    free(playback->contexts.items);
    free(playback->listed.items);
    free(playback->resumption);
    steps_free(&playback->steps);
    live_blocks_clear(&playback->blocks);
    driver_memory_free(&playback->memory);
    trace_reader_close(&playback->reader);
}

static bool census_at_incident(const struct process *process) {
    FOR_EACH (incident, process->incidents)
        if (census_at(&process->censuses, incident->position) == &LAST(process->censuses.latest)) return true;
    return false;
}

/* A census from a failure that the job got past is out of date, unless the device's peak was at that time. */
static void take_census_states(struct playback *playback) {
    bool is_of_failure = census_at_incident(playback->process);
    FOR_EACH_DEVICE (device, playback->process)
        if (!is_of_failure || (device->peak_position <= playback->reader.position &&
                               playback->in_use[device->index] == device->peak_in_use))
            take_card_state(playback, device, &device->at_census);
}

void play_back(struct process *process, struct moment moment, bool takes_end) {
    struct playback playback;
    open_playback(&playback, process);
    bool wants_moment = moment.position || moment.time;
    uint64_t next_peak = take_peak_states(&playback);
    bool has_own_census = !wants_moment && process->censuses.latest.count;
    uint64_t last_census = has_own_census ? LAST(process->censuses.latest).position : UINT64_MAX;

    struct record record;
    while (read_record(&playback, &record)) {
        if (moment.time && playback.reader.time > moment.time && !playback.is_past_moment &&
            !playback.reader.is_in_summary)
            reach_moment(&playback);
        apply(&playback, &record);
        if (playback.reader.position == next_peak) next_peak = take_peak_states(&playback);
        if (playback.reader.position == moment.position && moment.position && !playback.is_past_moment)
            reach_moment(&playback);
        if (playback.reader.position == last_census && !playback.reader.is_in_summary) take_census_states(&playback);
    }
    if (wants_moment && !playback.is_past_moment) reach_moment(&playback);
    FOR_EACH_DEVICE (device, process)
        if (takes_end) take_card_state(&playback, device, &device->end);
    finish(&playback);
    end_playback(&playback);
}

struct playback *begin_revisit(struct process *process) {
    struct playback *playback = NEW(struct playback);
    open_playback(playback, process);
    playback->is_revisit = playback->is_past_moment = true;
    return playback;
}

struct card_state revisit(struct playback *playback, const struct device *device, uint64_t position) {
    play_up_to(playback, position);
    struct card_state state;
    take_card_state(playback, device, &state);
    return state;
}

void end_revisit(struct playback *playback) {
    end_playback(playback);
    free(playback);
}
