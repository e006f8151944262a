#include "trial/ahead.h"

#include "base/size.h"
#include "base/system.h"

#include <jansson.h>

enum { NUMBER_BITS = 40, MOST_LOOKS = 1 << 20 };

const char *const look_ending_keys[] = {"open", "whole", "one_shape", "out_of_time", "dropped"};

/* The job was given a batch, found that there are no more, or began a forward pass. */
struct event {
    uint64_t position;
    enum { BATCH_GIVEN, LOADER_ENDED, PASS_BEGUN } kind;
    struct shown_batch batch;
};

struct reading {
    struct ahead ahead;
    ARRAY(struct event) events;
    bool awaits_pass;
};

static uint64_t integer_in(const json_t *object, const char *key) {
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

static bool is_set_in(const json_t *object, const char *key) { return json_is_true(json_object_get(object, key)); }

static struct look *look_numbered(struct ahead *ahead, uint64_t serial) {
    while (ahead->looks.count <= serial % MOST_LOOKS) PUSH(ahead->looks, (struct look){0});
    return &ahead->looks.items[serial % MOST_LOOKS];
}

static void on_look(struct ahead *ahead, const char *text, uint64_t serial) {
    json_t *facts = json_loads(text, 0, NULL);
    struct look *look = look_numbered(ahead, serial);
    const char *ending = json_string_value(json_object_get(facts, "ending"));
    *look = (struct look){LOOK_OPEN,
                          integer_in(facts, "batches"),
                          integer_in(facts, "length"),
                          MAXIMUM(integer_in(facts, "period"), 1),
                          integer_in(facts, "lag"),
                          look->concluded_at ?: ahead->given * is_set_in(facts, "is_concluded"),
                          true,
                          is_set_in(facts, "is_first"),
                          is_set_in(facts, "trains"),
                          is_set_in(facts, "is_random")};
    for (enum look_ending each = 0; ending && each < LOOK_ENDINGS; each++)
        if (strcmp(ending, look_ending_keys[each]) == 0) look->ending = each;
    if (look->trains && !ahead->steps_in_all) ahead->steps_in_all = integer_in(facts, "in_all");
    json_decref(facts);
}

static struct shown_batch read_batch(struct ahead *ahead, const char *text, uint64_t value, uint32_t stack) {
    struct shown_batch batch = {.look = (size_t)(look_numbered(ahead, value >> NUMBER_BITS) - ahead->looks.items),
                                .number = value & ((UINT64_C(1) << NUMBER_BITS) - 1),
                                .stack = stack,
                                .facts = strchr(text, '{')};
    json_t *facts = batch.facts ? json_loads(batch.facts, 0, NULL) : NULL, *shape = json_object_get(facts, "shape");
    for (; batch.rank < MINIMUM(json_array_size(shape), MOST_BATCH_DIMENSIONS); batch.rank++)
        batch.shape[batch.rank] = (uint64_t)json_integer_value(json_array_get(shape, batch.rank));
    batch.length = integer_in(facts, "length");
    batch.is_cut = is_set_in(facts, "is_cut");
    batch.are_tokens = is_set_in(facts, "are_tokens");
    json_decref(facts);
    return batch;
}

static void on_note(struct reading *reading, const char *text, uint64_t value, uint32_t stack, uint64_t position) {
    struct ahead *ahead = &reading->ahead;
    bool is_batch = strcmp(text, "batch") == 0 || starts_with(text, "batch {");
    if (is_batch || strcmp(text, "loader ended") == 0) {
        struct event event = {position, is_batch ? BATCH_GIVEN : LOADER_ENDED, {0}};
        if (is_batch) event.batch = read_batch(ahead, text, value, stack), ahead->given++;
        PUSH(reading->events, event);
        reading->awaits_pass = true;
    }
    if (starts_with(text, "look {")) on_look(ahead, text + strlen("look "), value);
    if (strcmp(text, "steps skipped") == 0) PUSH(ahead->skips, (struct skip){position, value});
    if (strcmp(text, "long samples") == 0)
        PUSH(ahead->long_samples, (struct long_samples){value >> 32, (uint32_t)value});
    if (strcmp(text, "steps in all") == 0) ahead->steps_in_all = value;
    if (strcmp(text, "steps to visit") == 0) ahead->visits_steps = value;
    ahead->has_gone_on |= ahead->has_saved && strcmp(text, "optimizer step") == 0;
    ahead->has_saved |= strcmp(text, "saved") == 0;
}

/* Of one look. */
struct queue {
    ARRAY(const struct shown_batch *) given;
    size_t asked, begun; /* how often the job has asked for a batch, and on how many it has begun */
    size_t burst;        /* those that it asked for at once and has yet to begin on */
    uint64_t steps_before;
};

static void show(struct ahead *ahead, const struct queue *queue, size_t count, uint64_t position, uint64_t *last_step) {
    struct shown_batch batch = *queue->given.items[MINIMUM(count, queue->given.count) - 1];
    batch.position = position;
    if (ahead->looks.items[batch.look].trains || !*last_step) {
        batch.step = batch.number ? queue->steps_before + batch.number : 0;
        if (ahead->looks.items[batch.look].trains && batch.step && !batch.is_cut) *last_step = batch.step;
    } else {
        batch.step = *last_step;
    }
    PUSH(ahead->shown, batch);
}

/* Frameworks read a batch before they need it, or all those of an optimizer's step at once. */
static void put_in_order(struct reading *reading) {
    struct ahead *ahead = &reading->ahead;
    struct queue *queues = allocate(ahead->looks.count + 1, sizeof *queues), *queue = NULL;
    uint64_t last_step = 0;
    bool was_asking = false;
    FOR_EACH (event, reading->events) {
        if (event->kind == BATCH_GIVEN) {
            was_asking &= queue == &queues[event->batch.look];
            queue = &queues[event->batch.look];
            if (!queue->given.count) queue->steps_before = last_step;
            PUSH(queue->given, &event->batch);
        }
        if (!queue) continue;
        size_t lag = ahead->looks.items[queue - queues].lag;
        if (event->kind != PASS_BEGUN) {
            queue->burst = was_asking ? queue->burst + 1 : 1;
            queue->begun = lag ? MAXIMUM(queue->begun, excess(queue->asked, lag)) : queue->asked;
            queue->asked++;
            show(ahead, queue, queue->begun + 1, event->position, &last_step);
        } else if (queue->burst) {
            queue->burst--;
            show(ahead, queue, ++queue->begun, event->position, &last_step);
        }
        was_asking = event->kind != PASS_BEGUN;
    }
    for (size_t i = 0; i < ahead->looks.count; i++) free(queues[i].given.items);
    free(queues);
}

struct ahead read_ahead(const struct process *process) {
    struct reading reading = {0};
    struct trace_reader reader;
    reopen_trace(&reader, process);
    const struct catalog *catalog = &process->catalog;
    for (struct record record; reader.position < process->records && trace_read(&reader, &record);) {
        reading.awaits_pass |= record.type == RECORD_NODE_RUN && reading.events.count;
        if (record.type == RECORD_NOTE)
            on_note(&reading, catalog_text(catalog, record.note.text), record.note.value,
                    catalog_stack_id(catalog, record.note.stack), reader.position);
        if (record.type != RECORD_BLOCK || !reading.awaits_pass) continue;
        const struct place *place = place_of(process, catalog_stack_id(catalog, record.block.stack));
        reading.awaits_pass = !place->root_call || place->in_backward;
        if (!reading.awaits_pass) PUSH(reading.events, (struct event){reader.position, PASS_BEGUN, {0}});
    }
    trace_reader_close(&reader);
    put_in_order(&reading);
    free(reading.events.items);
    return reading.ahead;
}

void free_ahead(struct ahead *ahead) {
    free(ahead->looks.items);
    free(ahead->shown.items);
    free(ahead->skips.items);
    free(ahead->long_samples.items);
}

const struct look *main_look(const struct ahead *ahead) {
    const struct look *best = NULL;
    FOR_EACH (look, ahead->looks)
        if (look->is_told && look->is_first &&
            (!best || look->trains > best->trains || (look->trains == best->trains && look->batches > best->batches)))
            best = look;
    return best;
}

bool is_looking(const struct ahead *ahead) {
    FOR_EACH (look, ahead->looks) {
        bool is_read = look->trains || (ahead->shown.count && look == &ahead->looks.items[LAST(ahead->shown).look]);
        bool has_last_batches = ahead->given <= look->concluded_at + look->lag + 2 * look->period + 1;
        if (look->is_told && look->is_first && is_read && (!look->concluded_at || has_last_batches)) return true;
    }
    return ahead->visits_steps;
}

const struct shown_batch *batch_at(const struct ahead *ahead, uint64_t position) {
    const struct shown_batch *found = NULL;
    FOR_EACH (batch, ahead->shown)
        if (batch->position <= position) found = batch;
    return found;
}

uint64_t true_step_at(const struct ahead *ahead, const struct device *device, uint64_t position) {
    const struct shown_batch *batch = batch_at(ahead, position);
    const struct look *look = main_look(ahead);
    if (batch && look && (look->trains || !ahead->skips.count || look == &ahead->looks.items[batch->look]))
        return MAXIMUM(batch->step, 1);
    uint64_t step = 0;
    FOR_EACH (sample, device->steps)
        if (sample->position <= position && sample->is_model_step) step = sample->number;
    FOR_EACH (skip, ahead->skips) step += skip->position <= position ? skip->steps : 0;
    return MAXIMUM(step, 1);
}

uint64_t step_skipped_to(const struct run *run) {
    if (!run->incident || !run->device) return 0;
    struct ahead ahead = read_ahead(run->subject);
    uint64_t position = run->incident->position;
    bool has_skipped = ahead.skips.count && ahead.skips.items[0].position <= position;
    uint64_t step = has_skipped ? true_step_at(&ahead, run->device, position) : 0;
    free_ahead(&ahead);
    return step;
}

char *describe_coverage(const struct look *look) {
    if (look->ending == LOOK_WHOLE)
        return format_text("%s%s batch%s", look->batches > 1 ? "all " : "", GROUPED(look->batches),
                           look->batches == 1 ? "" : "es");
    if (look->length < look->batches) return format_text("the first %s batches", GROUPED(look->batches));
    return format_text("%s of %s batches", GROUPED(look->batches), GROUPED(look->length));
}
