/* Backward passes build graphs of their own, which only create_graph=True makes them do. */
#include "diagnose/batch.h"
#include "diagnose/frameworks.h"

static bool is_second_order(const struct failure *failure, const struct block *block) {
    const struct holder *holder = holder_of_block(failure->state, block);
    /* Checkpointing and hand-written functions run a forward pass there, from Python. */
    return !block->is_freed && (block->in_graph || (holder && holder->how == HOLD_GRAPH)) &&
           place_of(failure->process, block->stack)->in_backward &&
           !stack_runs_in(failure->process, block->stack, "checkpoint") &&
           !stack_runs_in(failure->process, block->stack, "/torch/autograd/function.py");
}

bool second_order_rule(struct report *report, const struct failure *failure) {
    const struct card_state *state = failure->state;
    const struct block *largest = NULL;
    uint64_t bytes = 0, of_forward_passes = 0;
    FOR_EACH (block, state->blocks) {
        if (!block->is_freed && !place_of(failure->process, block->stack)->in_backward &&
            (block->in_graph || block->category == CATEGORY_ACTIVATIONS))
            of_forward_passes += block->size;
        if (!is_second_order(failure, block)) continue;
        bytes += block->size;
        if (!largest || block->size > largest->size) largest = block;
    }
    if (!largest || !is_share(bytes, failure, 20) || bytes < failure->short_by) return false;
    const struct holder_total *holder = report->holders.groups.count ? report->holders.groups.items : NULL;
    if (holder && (holder->how != HOLD_GRAPH || holder->bytes < bytes / 2)) holder = NULL;
    /* One such graph is what a gradient penalty needs. A pile of them is a gradient that was kept with its graph. */
    bool pile_up = failure->growth.grown > bytes / 2 || bytes > 4 * of_forward_passes;
    uint32_t stack = holder && holder->stored_at ? holder->stored_at : largest->stack;
    blame(report, failure->process, stack, bytes);
    conclude(report, pile_up ? CAUSE_GROWTH : CAUSE_WORKING_SET,
             "With create_graph=True each backward pass builds a graph of its own, and those hold %s", SIZE(bytes));
    if (holder && pile_up) append_text(&report->summary, ", as %s keeps them", holder->name);
    append_text(&report->summary, ".");
    clear_the_request(report, failure);
    if (pile_up) {
        PROPOSE(report, no_create_graph, AT(stack), .saving = bytes, .detail = holder);
        if (holder) propose_letting_go(report, holder, stack);
        return true;
    }
    PROPOSE(report, no_create_graph_if_unused, AT(stack), .saving = bytes);
    propose_less_at_once(report, failure, SUM_OF(state, graph_bytes));
    return true;
}
