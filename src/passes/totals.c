#include "passes/totals.h"

#include "passes/incidents.h"
#include "passes/survey.h"

static void add_stack_use(struct bytes *bytes, uint64_t stack, const struct stack_use *use) {
    struct stack_use_record record = {stack,     use->count,          use->first,
                                      use->last, use->smallest_shape, .has_other_shapes = use->has_other_shapes};
    for (int i = 0; i < SHAPE_RECORDS; i++) {
        record.largest[i].shape = use->largest[i].shape;
        record.largest[i].position = use->largest[i].position;
    }
    add_row(bytes, RECORD_STACK_USE, &record, sizeof record);
}

void add_totals(struct bytes *bytes, const struct playback *playback) {
    const struct process *process = playback->process;
    ADD_ROW(bytes, RECORD_COUNTS, counts, process->events, process->allocations, process->failures,
            process->retried_by_torch, process->count_mismatches, process->marked_steps, process->backward_nodes,
            process->peak_pinned, playback->timeline_events, playback->step_stride);
    FOR_EACH (use, process->stack_uses)
        if (use->count) add_stack_use(bytes, (uint64_t)(use - process->stack_uses.items), use);
    FOR_EACH (incident, process->incidents) {
        uint64_t state = incident->is_error * INCIDENT_IS_ERROR | incident->is_nested * INCIDENT_IS_NESTED |
                         incident->was_retried * INCIDENT_WAS_RETRIED | incident->was_overcome * INCIDENT_WAS_OVERCOME |
                         incident->was_outlived * INCIDENT_WAS_OUTLIVED | incident->retry_size << INCIDENT_RETRY_SHIFT;
        ADD_ROW(bytes, RECORD_INCIDENT, incident, incident->position, incident->time, (uint64_t)(incident->device + 1),
                incident->stack, catalog_text_id(&process->catalog, incident->call), incident->size, incident->flags,
                incident->code, state, incident->allocations_before, incident->later_allocations, incident->thread);
    }
    FOR_EACH (error, process->errors)
        ADD_ROW(bytes, RECORD_ERROR_COUNT, error, .call = catalog_text_id(&process->catalog, error->call),
                .code = error->code, .stack = error->stack, .count = error->count, .routine = error->is_routine);
}

static void restore_counts(struct process *process, const struct counts_record *counts) {
    process->events = MINIMUM(counts->events, MOST_EVENTS);
    process->allocations = counts->allocations;
    process->failures = counts->failures;
    process->retried_by_torch = counts->retried_by_torch;
    process->count_mismatches = counts->count_mismatches;
    process->marked_steps = counts->marked_steps;
    process->backward_nodes = counts->backward_nodes;
    process->peak_pinned = counts->peak_pinned;
    process->stack_uses.count = process->incidents.count = process->errors.count = 0;
}

static void restore_peaks(struct process *process, const struct peaks_record *peaks) {
    struct device *device = use_device(process, peaks->device);
    if (!device) return;
    device->has_blocks = peaks->has_blocks;
    device->peak_allocated = peaks->allocated;
    device->peak_reserved = peaks->reserved;
    device->peak_in_use = peaks->in_use;
    device->peak_position = peaks->position;
    device->peak_managed = peaks->managed;
    device->peak_borrowed = peaks->borrowed;
}

static void restore_stack_use(struct process *process, const struct stack_use_record *use) {
    uint32_t stack = catalog_stack_id(&process->catalog, use->stack);
    while (process->stack_uses.count <= stack) PUSH(process->stack_uses, (struct stack_use){0});
    struct stack_use *own = &process->stack_uses.items[stack];
    *own =
        (struct stack_use){use->count, use->first, use->last, catalog_shape_id(&process->catalog, use->smallest_shape),
                           .has_other_shapes = use->has_other_shapes};
    for (int i = 0; i < SHAPE_RECORDS; i++) {
        own->largest[i].shape = catalog_shape_id(&process->catalog, use->largest[i].shape);
        own->largest[i].position = use->largest[i].position;
    }
}

static void restore_incident(struct process *process, const struct incident_record *record) {
    if (process->incidents.count == MAX_INCIDENTS) return;
    PUSH(process->incidents,
         (struct incident){.position = record->position,
                           .time = record->time,
                           .device = record->device <= TRACE_MAX_DEVICES ? (int)record->device - 1 : -1,
                           .stack = catalog_stack_id(&process->catalog, record->stack),
                           .call = catalog_text(&process->catalog, record->call),
                           .is_error = record->state & INCIDENT_IS_ERROR,
                           .allocations_before = record->allocations_before,
                           .size = record->size,
                           .flags = record->flags,
                           .code = (uint32_t)record->code,
                           .is_nested = record->state & INCIDENT_IS_NESTED,
                           .later_allocations = record->later_allocations,
                           .thread = record->thread,
                           .retry_size = record->state >> INCIDENT_RETRY_SHIFT,
                           .was_outlived = record->state & INCIDENT_WAS_OUTLIVED,
                           .was_retried = record->state & INCIDENT_WAS_RETRIED,
                           .was_overcome = record->state & INCIDENT_WAS_OVERCOME});
}

static void restore_error_count(struct process *process, const struct error_record *error) {
    if (process->errors.count == MAX_ERROR_KINDS) return;
    PUSH(process->errors,
         (struct error_count){catalog_text(&process->catalog, error->call), (uint32_t)error->code,
                              catalog_stack_id(&process->catalog, error->stack), error->count, error->routine});
}

static void restore_training(struct process *process, const struct graph_use_record *graph) {
    if (!graph->is_trained || graph->frame >= process->catalog.python.count) return;
    while (process->is_trained.count <= graph->frame) PUSH(process->is_trained, false);
    process->is_trained.items[graph->frame] = true;
}

void restore_totals(struct process *process, const struct record *record) {
    switch (record->type) {
    case RECORD_COUNTS: restore_counts(process, &record->counts); break;
    case RECORD_PEAKS: restore_peaks(process, &record->peaks); break;
    case RECORD_STACK_USE: restore_stack_use(process, &record->stack_use); break;
    case RECORD_INCIDENT: restore_incident(process, &record->incident); break;
    case RECORD_ERROR_COUNT: restore_error_count(process, &record->error); break;
    case RECORD_GRAPH_USE: restore_training(process, &record->graph_use); break;
    default: break;
    }
}
