#include "passes/survey.h"

#include "base/system.h"
#include "passes/ending.h"
#include "passes/totals.h"
#include "sites/shapes.h"
#include "trace/header.h"

#include <stdio.h>
#include <unistd.h>

static __attribute__((noinline)) struct device *new_device(unsigned index) {
    struct device *device = NEW(struct device);
    *device = (struct device){.index = index, .name = "", .uuid = "", .card = -1};
    return device;
}

static inline struct device *device_at(struct process *process, uint64_t index) {
    if (index >= TRACE_MAX_DEVICES) return NULL;
    if (!process->devices[index]) process->devices[index] = new_device((unsigned)index);
    return process->devices[index];
}

static void describe_device(struct process *process, const struct device_record *record) {
    struct device *device = device_at(process, record->device);
    if (!device) return;
    device->name = catalog_text(&process->catalog, record->name);
    device->uuid = catalog_text(&process->catalog, record->uuid);
    device->total = record->total;
    device->traits = (unsigned)record->traits;
    device->architecture = (unsigned)record->architecture;
    device->card = (int)(record->card % 1024) - 1;
}

struct device *use_device(struct process *process, uint64_t index) {
    struct device *device = device_at(process, index);
    if (device) device->is_used = true;
    return device;
}

static inline __attribute__((always_inline)) void raise_peaks(struct survey *survey, struct device *device) {
    const struct device_memory *memory = &survey->memory.devices[device->index];
    uint64_t blocks = excess(survey->block_bytes[device->index], survey->memory.lent.asleep[device->index].blocks);
    uint64_t tensors = blocks + memory->held[ACCOUNT_UNCACHED];
    uint64_t in_use = tensors + memory->held[ACCOUNT_OUTSIDE];
    /* Until PyTorch shows up, the process's own allocations are all that there is to call allocated. */
    RAISE(device->peak_allocated, device->has_blocks ? tensors : in_use);
    RAISE(device->peak_reserved, device->has_blocks && !memory->held[ACCOUNT_UNCACHED]
                                     ? memory->held[ACCOUNT_SEGMENTS]
                                     : (device->has_blocks ? tensors : in_use) + memory->pool_idle);
    if (in_use > device->peak_in_use) {
        device->peak_in_use = in_use;
        device->peak_position = survey->reader.position;
    }
}

static void begin_torch(struct device *device) {
    if (!device->has_blocks) device->peak_allocated = device->peak_reserved = 0;
    device->has_blocks = true;
}

static inline __attribute__((always_inline)) void count_use(struct survey *survey, uint32_t stack) {
    struct process *process = survey->process;
    if (process->catalog.stacks.items[stack].is_old) return;
    while (process->stack_uses.count <= stack) PUSH(process->stack_uses, (struct stack_use){0});
    struct stack_use *use = &process->stack_uses.items[stack];
    if (!use->count++) use->first = survey->reader.position;
    use->last = survey->reader.position;
}

static void note_shape(struct process *process, uint32_t stack, uint32_t id, uint64_t position) {
    struct stack_use *use = &process->stack_uses.items[stack];
    if (id == use->largest[0].shape || id == use->smallest_shape || id == use->largest[1].shape ||
        id == use->largest[2].shape)
        return;
    const struct catalog *catalog = &process->catalog;
    double count = count_elements(shape_of(catalog, id));
    if (!use->largest[0].shape || !use->smallest_shape ||
        count > count_elements(shape_of(catalog, use->largest[0].shape))) {
        uint32_t dropped = use->largest[SHAPE_RECORDS - 1].shape;
        use->has_other_shapes |= dropped && dropped != use->smallest_shape;
        memmove(use->largest + 1, use->largest, sizeof use->largest - sizeof *use->largest);
        use->largest[0].shape = id;
        use->largest[0].position = position;
        if (!use->smallest_shape) use->smallest_shape = id;
    } else if (count <= count_elements(shape_of(catalog, use->smallest_shape))) {
        use->has_other_shapes |= use->smallest_shape != use->largest[0].shape &&
                                 use->smallest_shape != use->largest[1].shape &&
                                 use->smallest_shape != use->largest[2].shape;
        use->smallest_shape = id;
    } else {
        use->has_other_shapes = true;
    }
}

static void on_block(struct survey *survey, const struct block_record *block) {
    struct device *device = use_device(survey->process, block->device);
    if (!device) return;
    begin_torch(device);
    survey->block_bytes[device->index] += block->size;
    note_lent_block(&survey->memory.lent, block->address, block->size, true);
    survey->last_block.size = block->size;
    survey->last_block.stack = block->stack;
    raise_peaks(survey, device);
    uint32_t stack = catalog_stack_id(&survey->process->catalog, block->stack);
    count_use(survey, stack);
    if (catalog_shape_id(&survey->process->catalog, block->shape) && stack < survey->process->stack_uses.count)
        note_shape(survey->process, stack, (uint32_t)block->shape, survey->reader.position);
    note_allocation(survey->process,
                    &(struct later_allocation){block->device, block->size, stack, (uint16_t)block->instance, false},
                    &survey->reader);
}

static void on_allocation(void *listener, const struct allocation *allocation, bool added) {
    struct survey *survey = listener;
    struct process *process = survey->process;
    if (!added) return;
    bool on_host = allocation->account == ACCOUNT_HOST;
    if (on_host) {
        uint64_t pinned = 0;
        for (int i = 0; i < TRACE_MAX_DEVICES; i++) pinned += survey->memory.devices[i].held[ACCOUNT_HOST];
        RAISE(process->peak_pinned, pinned);
    } else {
        struct device *device = use_device(process, allocation->device);
        RAISE(device->peak_managed, survey->memory.devices[device->index].held[ACCOUNT_MANAGED]);
        RAISE(device->peak_borrowed, survey->memory.devices[device->index].held[ACCOUNT_BORROWED]);
        if (allocation->account == ACCOUNT_SEGMENTS && is_snapshot(process)) {
            begin_torch(device);
            raise_peaks(survey, device);
        }
        if (allocation->account == ACCOUNT_SEGMENTS) return; /* a segment counts once a block is in it */
        if (allocation->account == ACCOUNT_UNCACHED) begin_torch(device);
        raise_peaks(survey, device);
        count_use(survey, allocation->stack);
    }
    note_allocation(process,
                    &(struct later_allocation){allocation->device, allocation->size, allocation->stack, 0, on_host},
                    &survey->reader);
}

static void on_failure(struct survey *survey, const struct failure_record *failure) {
    const struct catalog *catalog = &survey->process->catalog;
    const struct stack_record *own = &catalog->stacks.items[catalog_stack_id(catalog, failure->stack)];
    const struct stack_record *last = &catalog->stacks.items[catalog_stack_id(catalog, survey->last_block.stack)];
    bool is_same_operation = survey->last_block.size && own->python == last->python && own->forward == last->forward;
    if (!(failure->flags & MEMORY_ON_HOST)) use_device(survey->process, failure->device - 1);
    struct failure_record judged = *failure;
    if (!failure->size && survey->is_card_full) judged.flags &= ~(uint64_t)MEMORY_UNCONFIRMED;
    note_failure(survey->process, &judged, &survey->reader,
                 is_same_operation && failure->size / 2 > survey->last_block.size);
}

static void check_totals(struct survey *survey, const struct totals_record *totals) {
    if (totals->device < TRACE_MAX_DEVICES && totals->reserved &&
        (totals->allocated != survey->block_bytes[totals->device] ||
         totals->reserved != survey->memory.devices[totals->device].held[ACCOUNT_SEGMENTS] +
                                 survey->memory.lent.asleep[totals->device].segments))
        survey->process->count_mismatches++;
}

static void on_node_run(struct process *process, uint64_t frame) {
    if (frame >= process->catalog.python.count) return;
    while (process->is_trained.count <= frame) PUSH(process->is_trained, false);
    process->is_trained.items[frame] = true;
    process->backward_nodes++;
}

static void on_checkpoint(struct survey *survey) {
    if (!survey->process->resumed_at && !survey->process->startup_end)
        survey->process->startup_end = survey->reader.position;
    memset(survey->block_bytes, 0, sizeof survey->block_bytes);
    driver_memory_clear(&survey->memory);
}

static void apply(struct survey *survey, const struct record *record) {
    struct process *process = survey->process;
    switch (record->type) {
    case RECORD_BLOCK:
        process->events++;
        on_block(survey, &record->block);
        break;
    case RECORD_BLOCK_FREE:
        process->events++;
        if (record->block_free.device < TRACE_MAX_DEVICES) {
            uint64_t *bytes = &survey->block_bytes[record->block_free.device];
            *bytes = excess(*bytes, record->block_free.size);
            note_lent_block(&survey->memory.lent, record->block_free.address, record->block_free.size, false);
        }
        break;
    case RECORD_NODE_RUN: on_node_run(process, record->node_run.forward); break;
    case RECORD_TOTALS: check_totals(survey, &record->totals); break;
    case RECORD_DEVICE: describe_device(process, &record->device); break;
    case RECORD_CONTEXT: use_device(process, record->context.device); break;
    case RECORD_CARD: survey->is_card_full = record->card.free < NEARLY_FULL; break;
    case RECORD_FAILURE: on_failure(survey, &record->failure); break;
    case RECORD_ERROR: note_error(process, &record->error, &survey->reader); break;
    case RECORD_TRACEBACK: process->ends_with_traceback = true; break;
    case RECORD_STEP: process->marked_steps++; break;
    case RECORD_REPORT: PUSH(process->report_requests, survey->reader.position); break;
    case RECORD_CHECKPOINT: on_checkpoint(survey); break;
    case RECORD_CHECKPOINT_END: process->resumed_at = survey->reader.position; break;
    default:
        if (class_of(record->type) == CLASS_SUMMARY) restore_totals(process, record);
        process->events += record->type == RECORD_ALLOC || record->type == RECORD_FREE;
        catalog_add(&process->catalog, record);
        note_census_record(&process->censuses, record, survey->reader.position, &process->catalog);
        driver_memory_apply(&survey->memory, record, survey->reader.thread);
        if (record->type == RECORD_POOL && use_device(process, record->pool.device))
            raise_peaks(survey, process->devices[record->pool.device]);
    }
}

static int find_rank(const struct catalog *catalog) {
    const char *tasks = first_property(catalog, PROPERTY_SLURM_NTASKS), *rank = first_property(catalog, PROPERTY_RANK);
    if (!rank) rank = first_property(catalog, PROPERTY_OMPI_COMM_WORLD_RANK);
    if (!rank && tasks && strcmp(tasks, "1") != 0) rank = first_property(catalog, PROPERTY_SLURM_PROCID);
    if (!rank) rank = first_property(catalog, PROPERTY_LOCAL_RANK);
    return rank && *rank >= '0' && *rank <= '9' ? (int)(strtoul(rank, NULL, 10) % INT32_MAX) : -1;
}

void begin_survey(struct survey *survey, const char *path, const struct trace_header *header) {
    struct process *process = NEW(struct process);
    *survey = (struct survey){.process = process,
                              .memory = {.on_change = on_allocation, .listener = survey, .catalog = &process->catalog}};
    process->path = format_text("%s", path);
    process->header = *header;
    process->contents.fd = -1;
    catalog_init(&process->catalog);
    if (header->is_attached) process->baseline = read_baseline(path);
}

void survey_records(struct survey *survey) {
    struct process *process = survey->process;
    for (struct record record; trace_read(&survey->reader, &record);) apply(survey, &record);
    process->records = survey->reader.position;
    process->last_time = survey->reader.time;
    while (process->stack_uses.count < process->catalog.stacks.count) PUSH(process->stack_uses, (struct stack_use){0});
    while (process->is_trained.count < process->catalog.python.count) PUSH(process->is_trained, false);
}

void end_survey(struct survey *survey) {
    driver_memory_free(&survey->memory);
    trace_reader_close(&survey->reader);
}

struct process *survey_contents(const char *path, const struct trace_contents *contents,
                                const struct boundary *boundary) {
    struct survey survey;
    begin_survey(&survey, path, &contents->header);
    struct process *process = survey.process;
    process->contents = *contents;
    process->is_alive = process->header.end.how == ENDING_UNKNOWN && trace_process_is_alive(&process->header);
    reopen_trace(&survey.reader, process);
    survey_records(&survey);

    if (!process->is_alive) memcpy(process->problem, survey.reader.problem, sizeof process->problem);
    process->rank = find_rank(&process->catalog);
    char host[sizeof process->header.host] = "";
    gethostname(host, sizeof host - 1);
    process->catalog.is_from_here =
        !is_snapshot(process) && (strcmp(host, process->header.host) == 0 || process->header.pid_space == pid_space());
    process->catalog.sources_read_at = process->header.process_start_time;
    end_survey(&survey);
    process->places.boundary = boundary;
    if (process->incidents.count) load_places(process);
    judge_ending(process);
    return process;
}

void load_places(struct process *process) {
    if (!process->places.catalog) places_load(&process->places, &process->catalog, process->places.boundary);
}

void reopen_trace(struct trace_reader *reader, const struct process *process) {
    reopen_trace_as(reader, process, &process->contents);
}

void reopen_trace_as(struct trace_reader *reader, const struct process *process,
                     const struct trace_contents *contents) {
    trace_reader_begin(reader, contents);
    reader->prefix = process->baseline.records.items;
    reader->prefix_count = process->baseline.records.count;
}

static void free_device(struct device *device) {
    if (!device) return;
    free_card_state(&device->peak);
    free_card_state(&device->moment);
    free_card_state(&device->end);
    free_card_state(&device->at_census);
    FOR_EACH (history, device->histories) {
        free((*history)->at_steps);
        free(*history);
    }
    free(device->histories.items);
    free(device->history_of_site);
    free(device->steps.items);
    free(device);
}

void free_process(struct process *process) {
    for (int i = 0; i < TRACE_MAX_DEVICES; i++) free_device(process->devices[i]);
    free_card_state(&process->pinned);
    places_free(&process->places);
    catalog_free(&process->catalog);
    close_contents(&process->contents);
    free(process->incidents.items);
    free(process->errors.items);
    free(process->report_requests.items);
    free_censuses(&process->censuses);
    free(process->stack_uses.items);
    free(process->is_trained.items);
    free(process->baseline.records.items);
    free(process->path);
    free(process);
}
