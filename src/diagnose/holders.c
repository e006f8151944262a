/* Chooses the remedy for a holder. */
#include "diagnose/remedies/letting_go.h"
#include "diagnose/room.h"

extern const struct remedy_kind clear_cache_remedy, clear_frames_remedy, break_cycle_remedy, give_library_less_remedy,
    delete_variable_remedy, clone_view_remedy, detach_kept_remedy, move_kept_remedy;

static const struct remedy_kind *remedy_for(const struct holder_total *holder, bool is_stale) {
    if (holder->chain.links->kind == ROOT_CACHE) return &clear_cache_remedy;
    if (holder->how == HOLD_EXCEPTION) return &clear_frames_remedy;
    if (holder->how == HOLD_CYCLE) return &break_cycle_remedy;
    if (holder->flags & HOLDER_IS_LIBRARYS) return &give_library_less_remedy;
    if (is_stale) return &delete_variable_remedy;
    if (holder->how == HOLD_VIEW) return &clone_view_remedy;
    return holder->how == HOLD_GRAPH ? &detach_kept_remedy : &move_kept_remedy;
}

void propose_letting_go(struct report *report, const struct holder_total *own, uint32_t stack) {
    FOR_EACH (holder, report->holders.groups) { /* the report's copy lasts until remedies are worded */
        if (holder->name != own->name) continue;
        const struct remedy_kind *kind = remedy_for(holder, report->cause == CAUSE_STALE_REFERENCE);
        if (is_retained(report, holder))
            PROPOSE(report, no_retain_graph, AT(stack), .saving = holder->old_bytes, .detail = holder);
        uint64_t saving = excess(holder->bytes, kind == &clone_view_remedy ? holder->viewed : 0);
        PUSH(report->remedies, (struct remedy){kind, AT(stack), .saving = saving, .detail = holder});
    }
}

bool could_matter(const struct report *report, const struct holder_total *holder) {
    enum { LARGEST = 4 };
    uint64_t all = 0;
    FOR_EACH (each, report->holders.groups) all += each->bytes;
    return holder - report->holders.groups.items < LARGEST && holder->how != HOLD_NATIVE &&
           holder->bytes >= MAXIMUM(report->short_by, all / 10);
}

/* A module that stores for its backward pass goes on doing so while it is evaluated, unless it is told. */
static bool may_store_for_training(const struct plan *plan, const struct holder_total *holder) {
    const struct link *last = holder->chain.links + holder->chain.count - 1;
    while (last->kind == STEP_ITEM || last->kind == STEP_KEY) last--;
    return last->is_of_module && plan->report->phase == PHASE_EVALUATION &&
           named_state(plan->report->run.device)->census->is_in_train_mode;
}

static bool is_proposed_for(const struct plan *plan, const struct holder_total *holder) {
    FOR_EACH (remedy, plan->remedies)
        if (remedy->detail == holder) return true;
    return false;
}

void propose_for_holders(struct plan *plan) {
    const struct report *report = plan->report;
    bool may_let_go = is_short_of_room(plan) || report->cause == CAUSE_UNUSED_GRAPH;
    FOR_EACH (holder, report->holders.groups) {
        if (is_proposed_for(plan, holder)) {
            if (!may_store_for_training(plan, holder)) continue;
            PROPOSE(plan, eval_mode, AT(holder->largest.stack), .detail = holder);
            struct remedy mode = LAST(plan->remedies); /* it stores nothing, which is better than storing elsewhere */
            memmove(plan->remedies.items + 1, plan->remedies.items, (plan->remedies.count - 1) * sizeof mode);
            plan->remedies.items[0] = mode;
        } else if (may_let_go && could_matter(report, holder)) {
            const struct remedy_kind *kind = remedy_for(holder, holder->flags & HOLDER_IS_FINISHED);
            /* The step that is too large may need what these two would take from it. */
            if (kind != &move_kept_remedy && kind != &detach_kept_remedy)
                PUSH(plan->remedies,
                     (struct remedy){kind, AT(holder->largest.stack), .detail = holder, .is_for_room = true});
        }
    }
}
