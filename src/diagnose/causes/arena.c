#include "diagnose/causes/arena.h"

#include "diagnose/rule.h"

const struct framework *framework_at(const struct place *place) {
    FOR_EACH_FRAMEWORK (each)
        if (each->arena && place->library && contains_any(place->library, each->arena->libraries)) return each;
    return NULL;
}

static const char *chosen_allocator(const struct framework *framework, const struct process *process) {
    const char *value =
        framework->arena->exposing_values ? first_property(&process->catalog, framework->arena->variable) : NULL;
    return value ? value : "";
}

static bool exposes_buffers(const struct framework *framework, const struct process *process) {
    if (!framework->arena->exposing_values) return false;
    char *word = format_text(" %s ", chosen_allocator(framework, process));
    bool is_listed = strcasestr(framework->arena->exposing_values, word);
    free(word);
    return is_listed;
}

struct arena {
    const struct framework *framework;
    uint64_t bytes;
    struct block largest;
};

static struct arena measure_arena(const struct framework *framework, const struct process *process,
                                  const struct card_state *state) {
    struct arena arena = {.framework = framework};
    if (framework && exposes_buffers(framework, process)) return arena;
    FOR_EACH (piece, state->direct) {
        if (piece->category != CATEGORY_OUTSIDE || framework_at(place_of(process, piece->stack)) != framework) continue;
        arena.bytes += piece->size;
        if (piece->size > arena.largest.size) arena.largest = *piece;
    }
    return arena;
}

static struct arena largest_reservation(const struct process *process, const struct card_state *state) {
    struct arena largest = {0};
    FOR_EACH_FRAMEWORK (each) {
        if (!each->arena) continue;
        struct arena arena = measure_arena(each, process, state);
        if (each->arena->reserves_ahead && arena.bytes > largest.bytes) largest = arena;
    }
    return largest;
}

/* Beside PyTorch, the rule for memory outside its allocator has already spoken. */
bool arena_rule(struct report *report, const struct failure *failure) {
    struct arena arena = largest_reservation(failure->process, failure->state);
    if (!arena.framework || !is_share(arena.bytes, failure, 25) || arena.bytes < failure->ledger[ROW_OUTSIDE] / 2 ||
        arena.bytes < failure->ledger[ROW_TENSORS])
        return false;
    const struct framework *framework = arena.framework;
    blame(report, failure->process, arena.largest.stack, arena.bytes);
    if (failure->request && framework_at(failure->place) == framework) {
        conclude(report, CAUSE_UNKNOWN,
                 "%s's arena (%s) could not grow by %s. vramtrace sees only the arena, not the buffers in it.",
                 framework->name, SIZE(arena.bytes), SIZE(failure->request));
        PROPOSE(report, expose_arena, .detail = framework);
        return true;
    }
    conclude(report, CAUSE_OUTSIDE_ALLOCATOR,
             "%s reserved %s as its arena, which left no room for a request outside it.", framework->name,
             SIZE(arena.bytes));
    clear_the_request(report, failure);
    PROPOSE(report, shrink_arena, .saving = arena.bytes, .detail = framework);
    return true;
}

bool explain_ending_in_arena(struct report *report) {
    const struct process *process = report->run.subject;
    const struct device *device = report->run.device;
    struct arena arena = largest_reservation(process, &device->peak);
    if (!arena.framework || arena.bytes <= device->total / 4) {
        struct block lump = measure_arena(NULL, process, &device->peak).largest;
        if (lump.size > device->total / 2)
            add_evidence(report,
                         "One allocation at %s held %s. If a framework carves that up, vramtrace sees only the arena, "
                         "and running out inside it makes no CUDA call fail.",
                         SITE(place_of(process, lump.stack)->site), SIZE(lump.size));
        return false;
    }
    const struct framework *framework = arena.framework;
    if (report->refuser == framework)
        conclude(report, CAUSE_UNKNOWN,
                 "%s ran out of memory inside its arena of %s. vramtrace sees only the arena, not the buffers in it.",
                 framework->name, SIZE(arena.bytes));
    else
        conclude(
            report, CAUSE_UNKNOWN,
            "It did not end on a failed CUDA call, but %s had reserved %s, and vramtrace sees only the arena. If the "
            "job's own message says that a resource was exhausted, it ran out inside.",
            framework->name, SIZE(arena.bytes));
    PROPOSE(report, expose_arena, .detail = framework);
    if (framework->arena->to_enlarge && device->peak.ledger[ROW_FREE] > device->total / 10)
        PROPOSE(report, enlarge_arena, .saving = device->peak.ledger[ROW_FREE], .detail = framework);
    return true;
}

void note_arenas(struct report *report) {
    const struct device *device = report->run.device;
    FOR_EACH_FRAMEWORK (each) {
        if (!device || !each->arena) continue;
        uint64_t bytes = measure_arena(each, report->run.subject, shown_state(device)).bytes;
        if (bytes && each->arena->reserves_ahead)
            add_note(report, "arena",
                     "vramtrace sees only %s's arena (%s), charged to the lines that made it grow. %s exposes the "
                     "buffers in it.",
                     each->name, SIZE(bytes), each->arena->to_expose);
        else if (bytes)
            add_note(report, "arena",
                     "While %s's pool is on, vramtrace sees only the pool (%s): memory that it reuses stays charged to "
                     "the line that first took it. %s exposes each array.",
                     each->name, SIZE(bytes), each->arena->to_expose);
        else if (each->arena->doubtful_value &&
                 strcasecmp(chosen_allocator(each, report->run.subject), each->arena->doubtful_value) == 0)
            add_note(report, "arena",
                     "Some releases of %s still pool their buffers with %s=%s, and then vramtrace sees only the pool. "
                     "%s exposes each buffer.",
                     each->name, property_key(each->arena->variable), each->arena->doubtful_value,
                     each->arena->to_expose);
    }
}
