#include "replay/continuation.h"

enum { WHOLE = 1, CURRENT = 2, MAX_STEP_REQUESTS = 1 << 20, MAX_WEIGHT_SIZES = 256 };

#define GONE UINT32_MAX

void continuation_init(struct continuation *continuation, const struct process *process) {
    const uint64_t *starts = process->step_starts;
    /* The first step has no beginning of its own, as it also builds the model. */
    *continuation = (struct continuation){.process = process, .starts = {starts[2], starts[1], starts[0]}, .step = -1};
    continuation->is_hopeless = !starts[1];
}

static bool is_weight_size(const struct continuation *continuation, uint64_t size) {
    FOR_EACH (known, continuation->weight_sizes)
        if (*known == size) return true;
    return false;
}

static bool scales_with_batch(const struct continuation *continuation, const struct request *request) {
    enum category category = place_of(continuation->process, request->stack)->category;
    if (category == CATEGORY_GRADIENTS) return !is_weight_size(continuation, request->size);
    return category == CATEGORY_ACTIVATIONS || category == CATEGORY_OTHER;
}

static void observe_take(struct continuation *continuation, const struct request *request) {
    if (place_of(continuation->process, request->stack)->category == CATEGORY_WEIGHTS &&
        continuation->weight_sizes.count < MAX_WEIGHT_SIZES && !is_weight_size(continuation, request->size))
        PUSH(continuation->weight_sizes, request->size);
    while (continuation->births.count <= request->slot) PUSH(continuation->births, (struct birth){0});
    int step = continuation->step;
    continuation->births.items[request->slot] =
        (struct birth){step, step < 0 ? 0 : (uint32_t)continuation->slots[step].count};
    if (step < 0) return;
    PUSH(continuation->slots[step], request->slot);
    continuation->is_hopeless |= continuation->slots[step].count > MAX_STEP_REQUESTS;
    if (step == WHOLE)
        PUSH(continuation->whole_step,
             (struct step_action){.request = *request, .scales = scales_with_batch(continuation, request)});
    if (step == CURRENT) PUSH(continuation->current_takes, *request);
}

static void observe_free(struct continuation *continuation, const struct request *request) {
    struct birth birth = continuation->births.items[request->slot];
    if (birth.step < 0) return;
    continuation->slots[birth.step].items[birth.index] = GONE;
    if (continuation->step == WHOLE)
        PUSH(continuation->whole_step,
             (struct step_action){*request, (uint32_t)(WHOLE - birth.step), birth.index, false});
}

void continuation_observe(struct continuation *continuation, const struct request *request, size_t count) {
    for (const struct request *end = request + count; request < end && !continuation->is_hopeless; request++) {
        while (continuation->step < CURRENT && request->position >= continuation->starts[continuation->step + 1])
            continuation->step++;
        bool was_survived =
            (request->flags & (REQUEST_FAILED | REQUEST_MAY_FAIL)) == (REQUEST_FAILED | REQUEST_MAY_FAIL);
        if (request->type == REQUEST_TAKE && was_survived) {
            while (continuation->births.count <= request->slot) PUSH(continuation->births, (struct birth){0});
            continuation->births.items[request->slot].step = -1;
        } else if (request->type == REQUEST_TAKE) {
            observe_take(continuation, request);
        } else if (request->type == REQUEST_GIVE_BACK) {
            observe_free(continuation, request);
        } else if (request->type == REQUEST_EMPTY_CACHE && continuation->step == WHOLE) {
            PUSH(continuation->whole_step, (struct step_action){.request = *request});
        }
    }
}

static bool is_same_operation(const struct process *process, const struct request *a, const struct request *b) {
    return place_of(process, a->stack)->site == place_of(process, b->stack)->site &&
           place_of(process, a->stack)->python == place_of(process, b->stack)->python;
}

static void shift_steps(struct continuation *continuation) {
    __typeof__(continuation->slots[0]) oldest = continuation->slots[0];
    continuation->slots[0] = continuation->slots[WHOLE];
    continuation->slots[WHOLE] = continuation->slots[CURRENT];
    continuation->slots[CURRENT] = oldest;
    continuation->slots[CURRENT].count = 0;
    continuation->next_action = 0;
}

bool continuation_begin(struct continuation *continuation, uint32_t first_unused_slot) {
    size_t done = continuation->current_takes.count, per_step = continuation->slots[WHOLE].count, matched = 0;
    if (continuation->is_hopeless || !done || !per_step || done > per_step + 1) return false;
    double recorded = 0, wanted = 0;
    for (size_t i = 0; matched < done; i = (i + 1) % continuation->whole_step.count) {
        const struct request *model = &continuation->whole_step.items[i].request,
                             *actual = &continuation->current_takes.items[matched];
        if (model->type != REQUEST_TAKE) continue;
        if (!is_same_operation(continuation->process, model, actual)) return false;
        if (matched++ == per_step) { /* the request that failed would have begun the next step */
            uint32_t slot = continuation->slots[CURRENT].items[--continuation->slots[CURRENT].count];
            shift_steps(continuation);
            PUSH(continuation->slots[CURRENT], slot);
            recorded = wanted = 0;
        }
        recorded += continuation->whole_step.items[i].scales ? (double)model->size : 0;
        wanted += continuation->whole_step.items[i].scales ? (double)actual->size : 0;
        continuation->next_action = i + 1;
    }
    continuation->scale = recorded > 0 ? wanted / recorded : 1;
    continuation->next_slot = first_unused_slot;
    return true;
}

static bool invent(struct continuation *continuation, const struct step_action *action, struct request *request) {
    *request = action->request;
    request->flags |= REQUEST_IS_INVENTED;
    request->recorded_address = 0;
    if (request->type == REQUEST_TAKE) {
        if (action->scales) request->size = (uint64_t)MINIMUM((double)request->size * continuation->scale + 0.5, 1e18);
        request->slot = continuation->free_slots.count
                            ? continuation->free_slots.items[--continuation->free_slots.count]
                            : continuation->next_slot++;
        PUSH(continuation->slots[CURRENT], request->slot);
    } else if (request->type == REQUEST_GIVE_BACK) {
        __typeof__(continuation->slots[0]) *born = &continuation->slots[CURRENT - action->age];
        if (action->index >= born->count || born->items[action->index] == GONE) return false;
        request->slot = born->items[action->index];
        born->items[action->index] = GONE;
        PUSH(continuation->free_slots, request->slot);
    }
    return true;
}

void continuation_next(struct continuation *continuation, request_sink *sink, void *sink_data) {
    struct request request;
    for (size_t i = continuation->next_action; i < continuation->whole_step.count; i++)
        if (invent(continuation, &continuation->whole_step.items[i], &request)) sink(sink_data, &request, 1);
    shift_steps(continuation);
}

void continuation_free(struct continuation *continuation) {
    for (int step = 0; step < KEPT_STEPS; step++) free(continuation->slots[step].items);
    free(continuation->births.items);
    free(continuation->weight_sizes.items);
    free(continuation->whole_step.items);
    free(continuation->current_takes.items);
    free(continuation->free_slots.items);
}
