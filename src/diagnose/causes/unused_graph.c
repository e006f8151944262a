/* Activations are saved for a backward pass by a line whose earlier graphs never had one. */
#include "diagnose/rule.h"
#include "state/module_path.h"

bool unused_graph_rule(struct report *report, const struct failure *failure) {
    if (awaits_first_backward(failure->state) && report->phase != PHASE_EVALUATION) return false;
    uint64_t unused = SUM_OF(failure->state, unused_graph);
    if (!is_share(unused, failure, 10) || unused < failure->short_by || unused < failure->ledger[ROW_TENSORS] / 4)
        return false;
    const struct site_usage *top = BLAME_BY(report, failure->process, failure->state, unused_graph);
    conclude(report, CAUSE_UNUSED_GRAPH,
             "%s saves activations for a backward pass that never comes: %s of them were alive.", SITE(top->site),
             SIZE(unused));
    add_evidence(report, "It built a graph in %" PRIu64 " earlier step%s, and no backward pass used %s.",
                 top->unused_steps, plural(top->unused_steps), top->unused_steps == 1 ? "it" : "any of them");
    clear_the_request(report, failure);
    PROPOSE(report, no_grad, AT(top->stack), .saving = unused);
    if (failure->growth.grown > unused / 2)
        PROPOSE(report, drop_unused_graphs, AT(top->stack), .saving = failure->growth.grown);
    return true;
}

static bool is_needless(const struct card_state *state, const struct block *block) {
    const struct named_storage *storage = block->is_freed ? NULL : named_storage_of(state, block);
    return storage && storage->role == ROLE_NEEDLESS_GRAPH && block->category == CATEGORY_ACTIVATIONS;
}

/* Where no weight is being trained, the gradient of the input may be what the job is after. */
bool needless_graph_rule(struct report *report, const struct failure *failure) {
    const struct card_state *state = failure->state;
    if (!has_findings(state->census) || !state->census->is_in_train_mode) return false;
    uint64_t needless = 0;
    const struct block *largest = NULL;
    FOR_EACH (block, state->blocks) {
        if (!is_needless(state, block)) continue;
        needless += block->size;
        if (!largest || block->size > largest->size) largest = block;
    }
    if (!largest || !is_share(needless, failure, 25) || needless < failure->short_by) return false;
    const char *module = module_of_block(state, largest);
    int length = module ? (int)layers_length(module) : 0;
    blame(report, failure->process, largest->stack, needless);
    conclude(report, CAUSE_UNUSED_GRAPH,
             "%s saves %s for a backward pass that can train nothing: all its weights%s%.*s%s, and those before them, "
             "are frozen.",
             SITE(place_of(failure->process, largest->stack)->site), SIZE(needless), module ? " (" : "", length,
             module ? module : "", module ? ")" : "");
    add_evidence(report, "It builds a graph all the same, because its input requires a gradient, as after "
                         "enable_input_require_grads() or a hook.");
    clear_the_request(report, failure);
    PROPOSE(report, no_grad_for_frozen, AT(largest->stack), .saving = needless);
    return true;
}
