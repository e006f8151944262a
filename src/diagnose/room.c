#include "diagnose/room.h"

#include <math.h>

bool is_short_of_room(const struct plan *plan) {
    enum cause cause = plan->report->cause;
    return plan->facts.wanted || cause == CAUSE_WORKING_SET || cause == CAUSE_LARGE_REQUEST ||
           cause == CAUSE_WORKSPACE || cause == CAUSE_STALE_REFERENCE || cause == CAUSE_FRAGMENTATION;
}

const struct card_state *state_of(const struct plan *plan) { return shown_state(plan->report->run.device); }

bool is_training(const struct plan *plan) {
    const struct run *run = &plan->report->run, *whole = plan->facts.with_room;
    const struct card_state *state = state_of(plan);
    if (!run->incident) return run->subject->backward_nodes;
    if (whole && !whole->subject->backward_nodes) return false;
    if (plan->report->phase) return plan->report->phase == PHASE_TRAINING;
    if (place_of(run->subject, run->incident->stack)->root_call && !state->builds_graph &&
        state->by_category[CATEGORY_ACTIVATIONS] && !SUM_OF(state, graph_bytes))
        return false;
    return whole || run->subject->backward_nodes || (has_findings(state->census) && state->census->may_train);
}

static bool knows_need(const struct plan *plan) {
    return plan->facts.with_room && !(plan->facts.applied && *plan->facts.applied);
}

const struct card_state *needed_state(const struct plan *plan) {
    if (!knows_need(plan)) return state_of(plan);
    return plan->facts.lean_peak ? plan->facts.lean_peak : &plan->facts.with_room->device->peak;
}

double overflow_of(const struct plan *plan, uint64_t spared) {
    if (!knows_need(plan)) return 0;
    const struct card_state *need = needed_state(plan);
    const uint64_t *held = need->by_category;
    uint64_t fixed = model_state(need) + held[CATEGORY_OPTIMIZER_TEMPORARIES];
    /* At the peak, the backward pass may have made few of the gradients. */
    uint64_t to_come = excess(MINIMUM(held[CATEGORY_OPTIMIZER] / 2, held[CATEGORY_WEIGHTS]), held[CATEGORY_GRADIENTS]);
    uint64_t room = excess(plan->facts.capacity, need->ledger[ROW_CONTEXT] + held[CATEGORY_OUTSIDE] + fixed + to_come);
    return room ? (double)excess(need->ledger[ROW_TENSORS], fixed + spared) / (0.9 * (double)room) : INFINITY;
}

const struct site_usage *largest_usage(const struct card_state *state, enum category category) {
    const struct site_usage *largest = NULL;
    FOR_EACH (usage, state->by_site)
        if (usage->by_category[category] > (largest ? largest->by_category[category] : 0)) largest = usage;
    return largest;
}

uint32_t activation_stack(const struct plan *plan) {
    const struct site_usage *largest = largest_usage(state_of(plan), CATEGORY_ACTIVATIONS);
    const struct incident *incident = plan->report->run.incident;
    return largest ? largest->largest_by_category[CATEGORY_ACTIVATIONS].stack : incident ? incident->stack : 0;
}

void wrap_forward_pass(const struct plan *plan, struct change *change, const char *context) {
    const struct card_state *state = state_of(plan);
    const struct site_usage *largest = largest_usage(state, CATEGORY_ACTIVATIONS);
    struct action action = {DO_wrap, .context = context, .extent = "forward", .stacks = {activation_stack(plan)}};
    size_t count = action.stacks[0] != 0;
    /* Once the forward pass is over, what its backward pass made still tells where it was. */
    enum category kind = largest ? CATEGORY_ACTIVATIONS : CATEGORY_GRADIENTS;
    FOR_EACH (usage, state->by_site)
        if (count < MOST_STACKS && usage != largest &&
            usage->by_category[kind] > (largest ? largest->by_category[kind] / 4 : 0))
            action.stacks[count++] = usage->largest_by_category[kind].stack;
    PUSH(change->actions, action);
}

const char *module_path_of(const struct plan *plan, uint32_t stack) {
    const struct run *run = &plan->report->run;
    const struct place *place = place_of(run->subject, stack);
    const struct census *census = state_of(plan)->census;
    if (place->module_path || !run->incident || stack != run->incident->stack || !has_findings(census))
        return place->module_path;
    return find_module_path(census, &run->subject->catalog, run->incident->instance, place->module_class);
}

uint64_t power_of_two_from(double least) {
    uint64_t power = 1;
    while ((double)power < least && power < 1024) power *= 2;
    return power;
}
