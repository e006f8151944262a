#include "passes/incidents.h"

#include "base/text.h"
#include "passes/error_codes.h"
#include "sites/shapes.h"

enum {
    KEPT_FIRST = 16,
    /* Clean-up after a fatal failure allocates a little. More than this on the same card is a thread that went on. */
    ALLOCATIONS_OF_A_RECOVERY = 64,
    ALLOCATIONS_ELSEWHERE = 100000,
};

static void add_incident(struct process *process, struct incident incident, uint64_t device_plus_one,
                         const struct trace_reader *reader) {
    incident.position = reader->position;
    incident.time = reader->time;
    incident.thread = reader->thread;
    if (is_main_thread(process, reader->thread)) process->ends_with_traceback = false;
    incident.device = device_plus_one <= TRACE_MAX_DEVICES ? (int)device_plus_one - 1 : -1;
    incident.allocations_before = process->allocations;
    if (process->incidents.count == MAX_INCIDENTS) {
        /* Make room by dropping the oldest of the recent incidents. If the job did not get past that one, it may be the
         * cause, so the next goes. */
        struct incident *oldest = process->incidents.items + KEPT_FIRST;
        oldest += !oldest->was_overcome;
        memmove(oldest, oldest + 1, (size_t)(&LAST(process->incidents) - oldest) * sizeof *oldest);
        process->incidents.count--;
    }
    PUSH(process->incidents, incident);
}

/* PyTorch's allocator frees its cache and asks CUDA again before it gives up, and only that is its failure. */
static bool is_torch_attempt(const struct incident *incident) {
    return !incident->is_error && incident->size &&
           (incident->flags & (MEMORY_BY_TORCH | MEMORY_FROM_BLOCKS)) == MEMORY_BY_TORCH;
}

/* Autograd's threads work for the one that called backward, which is nearly always the main one. */
static bool is_own_thread(const struct process *process, const struct incident *incident, uint64_t thread) {
    return !incident->thread || incident->thread == thread ||
           (process->catalog.stacks.items[incident->stack].node && is_main_thread(process, thread));
}

static bool is_probe(uint64_t flags) { return flags & MEMORY_UNCONFIRMED && flags & MEMORY_ON_HOST; }

static bool has_open_failure(const struct process *process) {
    FOR_EACH (incident, process->incidents)
        if (!incident->is_error && !incident->was_overcome && !incident->was_outlived && !is_unconfirmed(incident))
            return true;
    return false;
}

void note_failure(struct process *process, const struct failure_record *failure, const struct trace_reader *reader,
                  bool follows_smaller_block) {
    if (is_probe(failure->flags)) {
        note_error(process,
                   &(struct error_record){.call = failure->call,
                                          .code = CUDA_OUT_OF_MEMORY,
                                          .stack = failure->stack,
                                          .count = 1,
                                          .routine = true},
                   reader);
        return;
    }
    if (asks_for_error_text(catalog_text(&process->catalog, failure->call)) && has_open_failure(process)) return;
    struct incident incident = {.stack = catalog_stack_id(&process->catalog, failure->stack),
                                .call = catalog_text(&process->catalog, failure->call),
                                .size = failure->size,
                                .requested = failure->requested,
                                .stream = failure->stream,
                                .shape = catalog_shape_id(&process->catalog, failure->shape),
                                .instance = (uint16_t)failure->instance,
                                .flags = failure->flags,
                                .follows_smaller_block = follows_smaller_block};
    /* PyTorch's failure replaces the failed attempts that led to it. PyTorch before 1.0 shows no failure, so its last
     * attempt stands for one. */
    size_t kept = 0;
    FOR_EACH (earlier, process->incidents) {
        if (failure->flags & MEMORY_BY_TORCH && is_torch_attempt(earlier) && !earlier->later_allocations &&
            is_own_thread(process, earlier, reader->thread) && (uint64_t)earlier->device + 1 == failure->device) {
            incident.code = CUDA_OUT_OF_MEMORY;
            process->failures--;
        } else {
            if (failure->flags & MEMORY_FROM_BLOCKS) earlier->retry_size = 0;
            process->incidents.items[kept++] = *earlier;
        }
    }
    process->incidents.count = kept;
    if (!(failure->flags & MEMORY_FROM_BLOCKS)) incident.code = CUDA_OUT_OF_MEMORY;
    process->failures += !is_unconfirmed(&incident);
    add_incident(process, incident, failure->device, reader);
}

void note_error(struct process *process, const struct error_record *error, const struct trace_reader *reader) {
    struct error_count counted = {catalog_text(&process->catalog, error->call), (uint32_t)error->code,
                                  catalog_stack_id(&process->catalog, error->stack), error->count, error->routine};
    struct error_count *known = NULL;
    FOR_EACH (kind, process->errors)
        if (kind->code == counted.code && strcmp(kind->call, counted.call) == 0) known = kind;
    if (known)
        known->count = error->routine ? error->count : known->count + 1;
    else if (process->errors.count < MAX_ERROR_KINDS)
        PUSH(process->errors, counted);
    if (error->routine) return;
    add_incident(process,
                 (struct incident){.stack = counted.stack,
                                   .call = counted.call,
                                   .is_error = true,
                                   .code = counted.code,
                                   .is_nested = error->nested},
                 error->device, reader);
}

bool is_same_place(const struct catalog *catalog, uint32_t a, uint32_t b) {
    const struct stack_record *first = &catalog->stacks.items[a], *second = &catalog->stacks.items[b];
    if (first->python || first->forward) return first->python == second->python && first->forward == second->forward;
    return a && a == b;
}

static void follow_failure(struct process *process, struct incident *failure, uint32_t stack, uint64_t size) {
    if (is_torch_attempt(failure) && !failure->later_allocations) {
        failure->was_retried = true;
        process->retried_by_torch++;
        process->failures--;
    }
    failure->later_allocations++;
    failure->was_retried |= is_same_place(&process->catalog, failure->stack, stack);
    failure->was_overcome = failure->was_retried || (failure->size ? size >= failure->size : is_unconfirmed(failure)) ||
                            failure->later_allocations >= ALLOCATIONS_OF_A_RECOVERY;
}

void note_allocation(struct process *process, const struct later_allocation *later, const struct trace_reader *reader) {
    process->allocations++;
    if (!process->incidents.count) return;
    if (is_main_thread(process, reader->thread)) process->ends_with_traceback = false;
    for (size_t i = process->incidents.count; i--;) {
        struct incident *incident = &process->incidents.items[i];
        uint64_t since = process->allocations - incident->allocations_before;
        if (since > ALLOCATIONS_ELSEWHERE) {
            if (incident->was_overcome) return;
            incident->was_overcome = true;
        }
        if (i < KEPT_FIRST && later->instance == incident->instance && later->size > incident->retry_size &&
            is_same_place(&process->catalog, incident->stack, later->stack))
            incident->retry_size = later->size;
        bool is_alike = later->is_on_host == !!(incident->flags & MEMORY_ON_HOST) &&
                        (later->is_on_host || incident->device < 0 || (uint64_t)incident->device == later->device);
        if (incident->was_overcome || !is_alike) continue;
        bool is_workers_error = incident->is_error && !is_main_thread(process, incident->thread);
        if (!is_workers_error && !is_own_thread(process, incident, reader->thread))
            incident->was_outlived |=
                since >= ALLOCATIONS_OF_A_RECOVERY || is_same_place(&process->catalog, incident->stack, later->stack);
        else if (incident->is_error)
            incident->was_overcome = !is_sticky(incident->call, incident->code);
        else
            follow_failure(process, incident, later->stack, later->size);
    }
}

bool reached_the_job(const struct process *process, const struct incident *incident) {
    if (incident->is_error || is_unconfirmed(incident)) return false;
    if (!(incident->flags & MEMORY_FROM_BLOCKS)) return !incident->was_retried;
    const struct place *place = place_of(process, incident->stack);
    return !is_convolution_workspace(place);
}

/* Whether that place had made tensors of the retry's size before, so that the job only skipped an outsized input. */
static bool is_usual_size(const struct process *process, const struct incident *failure) {
    const struct shape_record *failed = shape_of(&process->catalog, failure->shape);
    if (!failed || !failed->rank) return false;
    double retried = count_elements(failed) * (double)failure->retry_size / (double)failure->size;
    for (uint32_t stack = 0; stack < process->stack_uses.count; stack++) {
        for (int i = 0; i < SHAPE_RECORDS && is_same_place(&process->catalog, failure->stack, stack); i++) {
            const struct stack_use *use = &process->stack_uses.items[stack];
            const struct shape_record *earlier = shape_of(&process->catalog, use->largest[i].shape);
            if (earlier && use->largest[i].position < failure->position && earlier->rank == failed->rank &&
                (earlier->sizes[0] == failed->sizes[0] ||
                 earlier->sizes[failed->rank - 1] == failed->sizes[failed->rank - 1] || failed->rank == 1) &&
                count_elements(earlier) < retried * 1.05 && count_elements(earlier) > retried * 0.6)
                return true;
        }
    }
    return false;
}

bool has_shrunk(const struct process *process, const struct incident *failure) {
    enum { MOST_PERCENT = 95 }; /* Accelerate takes off a tenth at a time */
    return failure->retry_size && failure->retry_size <= failure->size / 100 * MOST_PERCENT &&
           !is_usual_size(process, failure);
}

const struct incident *find_caught_failure(const struct process *process) {
    const struct incident *first = NULL;
    FOR_EACH (incident, process->incidents) {
        if (!is_torch_exception(process, incident) || !(incident->was_overcome || ended_well(process))) continue;
        if (has_shrunk(process, incident)) return incident;
        if (!first) first = incident;
    }
    return first;
}
