#include "diagnose/room.h"

void *owned_by(struct plan *plan, void *memory) {
    PUSH(plan->owned, memory);
    return memory;
}

bool is_applied(const struct plan *plan, const char *kind) {
    return plan->facts.applied && equals_any(kind, plan->facts.applied);
}

struct change *add_change(struct plan *plan, const struct remedy *remedy, const char *kind, labeller *label) {
    PUSH(plan->changes, (struct change){*remedy, kind, label, .alters_results = price_of(remedy) == PRICE_RESULTS,
                                        .is_workaround = remedy->kind->is_workaround || remedy->is_for_room});
    return &LAST(plan->changes);
}

void fall_back_in_turn(struct plan *plan, size_t first) {
    while (++first < plan->changes.count) plan->changes.items[first].is_fallback = true;
}

char *label_by_wording(const struct change *change, const struct did *did) {
    (void)did;
    return change->remedy.kind->word(&change->remedy);
}

static void free_change(struct change *change) {
    free(change->actions.items);
    free(change->price);
}

/* Several remedies may put one change into different words. */
static bool repeats_earlier(const struct plan *plan, const struct remedy *remedy) {
    for (const struct remedy *other = plan->remedies.items; other < remedy; other++)
        if (other->kind->act == remedy->kind->act &&
            (remedy->is_for_room ||
             (other->stack == remedy->stack && other->detail == remedy->detail && other->change == remedy->change)))
            return true;
    return false;
}

static void keep_wanted(struct plan *plan) {
    size_t count = 0;
    FOR_EACH (change, plan->changes) {
        if (strcmp(change->kind, plan->facts.wanted) == 0)
            plan->changes.items[count++] = *change;
        else
            free_change(change);
    }
    plan->changes.count = count;
}

/* Each further pass launches every kernel and reads every weight again, which shows unless the weights are small. */
static double time_for_passes(const struct plan *plan, unsigned stretch) {
    const struct card_state *need = needed_state(plan);
    double rest = (double)excess(need->ledger[ROW_TENSORS], model_state(need)) + 1;
    return (double)excess(stretch, 1) * MINIMUM(0.03, (double)need->by_category[CATEGORY_WEIGHTS] / 2 / rest);
}

static bool is_switch(const struct action *action) {
    enum verb verb = action->verb;
    return verb == DO_set_setting || verb == DO_set_option || verb == DO_set_variable || verb == DO_set_attribute ||
           verb == DO_call_method;
}

static void price(const struct plan *plan, struct change *change) {
    change->rank = rank_of(&change->remedy, &(struct trial_terms){change->alters_results && !change->is_customary,
                                                                  change->is_last_resort, change->is_very_slow});
    change->added_time += time_for_passes(plan, change->stretch);
    FOR_EACH (action, change->actions) change->is_patch |= change->is_workaround && !is_switch(action);
}

struct plan plan_changes(const struct report *report, struct trial_facts facts) {
    struct plan plan = {report, .facts = facts};
    FOR_EACH (remedy, report->remedies) PUSH(plan.remedies, *remedy);
    propose_for_holders(&plan);
    propose_for_room(&plan);
    FOR_EACH (remedy, plan.remedies) {
        remedy->run = &report->run;
        if (remedy->kind->act && !repeats_earlier(&plan, remedy)) remedy->kind->act(&plan, remedy);
    }
    if (facts.wanted) keep_wanted(&plan);
    FOR_EACH (change, plan.changes) price(&plan, change);
    return plan;
}

void free_plan(struct plan *plan) {
    FOR_EACH (change, plan->changes) free_change(change);
    FOR_EACH (memory, plan->owned) free(*memory);
    free(plan->changes.items);
    free(plan->owned.items);
    free(plan->remedies.items);
}
