/* Activations are saved for a backward pass that never comes, or that can train nothing. */
#include "diagnose/frameworks.h"
#include "state/module_path.h"

/* Grad mode is each thread's own, which surprises those who turned it off once. */
static void advise_no_grad(struct report *report, const struct failure *failure, uint32_t stack, uint64_t saving) {
    bool is_elsewhere = false;
    FOR_EACH (block, failure->state->blocks)
        is_elsewhere |= block->stack == stack && block->thread && !is_snapshot(failure->process) &&
                        !is_main_thread(failure->process, block->thread);
    if (is_elsewhere && !stack_runs_in(failure->process, stack, "/torch/nn/parallel/"))
        add_evidence(report, "This ran in another thread than the main one, and no_grad() or set_grad_enabled(False) "
                             "holds only in the thread that calls it.");
    clear_the_request(report, failure);
    PROPOSE(report, no_grad, AT(stack), .saving = saving);
}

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
    advise_no_grad(report, failure, top->stack, unused);
    if (failure->growth.grown > unused / 2)
        PROPOSE(report, drop_unused_graphs, AT(top->stack), .saving = failure->growth.grown);
    return true;
}

/* Why no backward pass will follow this first forward pass, or NULL if one may. */
static const char *sign_of_inference(const struct report *report, const struct failure *failure, bool is_in_eval_mode) {
    const struct card_state *state = failure->state;
    bool is_alone = has_trait(state, JOB_HAS_NO_BACKWARD_IN_SIGHT),
         has_no_optimizer = has_trait(state, JOB_HAS_NO_OPTIMIZER);
    if (is_alone && has_no_optimizer && is_in_eval_mode)
        return "The model is in evaluation mode, and the job has no optimizer.";
    if (is_alone && !state->census->may_train) return "The job has no optimizer, and its code asks for no gradient.";
    if (is_in_eval_mode && report->phase == PHASE_EVALUATION && (state->trained_steps || failure->place->phase))
        return "The model is in evaluation mode, in a part of the job that has had no backward pass.";
    return NULL;
}

bool inference_rule(struct report *report, const struct failure *failure) {
    const struct card_state *state = failure->state;
    if (!has_findings(state->census) || failure->place->in_backward) return false;
    uint64_t saved = SUM_OF(state, never_trained), in_eval_mode = 0, largest = 0;
    FOR_EACH (block, state->blocks) {
        if (!block->in_graph || block->is_freed) continue;
        in_eval_mode += module_traits_of(state, block) & MODULE_IS_IN_EVAL_MODE ? block->size : 0;
        RAISE(largest, block->size);
    }
    const char *sign = sign_of_inference(report, failure, in_eval_mode > saved / 2);
    /* A layer's input and output are alive with no graph too. */
    if (!sign || !is_share(saved, failure, 5) || saved < failure->short_by + 2 * largest ||
        saved < excess(failure->ledger[ROW_TENSORS], model_state(state)) / 2)
        return false;
    const struct site_usage *top = BLAME_BY(report, failure->process, state, never_trained);
    conclude(report, CAUSE_UNUSED_GRAPH,
             "Autograd is on during inference: %s saves %s of activations for a backward pass that never comes.",
             model_call_phrase(failure->process, top->stack).text, SIZE(saved));
    add_evidence(report, "%s", sign);
    advise_no_grad(report, failure, top->stack, saved);
    if (failure->growth.grown > saved / 2)
        PROPOSE(report, drop_unused_graphs, AT(top->stack), .saving = failure->growth.grown);
    return true;
}

/* Where no weight is being trained, the gradient of the input may be what the job is after. */
bool needless_graph_rule(struct report *report, const struct failure *failure) {
    const struct card_state *state = failure->state;
    if (!has_findings(state->census) || !state->census->is_in_train_mode) return false;
    uint64_t needless = 0, untrained = 0;
    const struct block *largest = NULL;
    FOR_EACH (block, state->blocks) {
        const struct named_storage *storage = block->is_freed ? NULL : named_storage_of(state, block);
        if (!storage || block->category != CATEGORY_ACTIVATIONS ||
            (storage->role != ROLE_NEEDLESS_GRAPH && storage->role != ROLE_UNTRAINED_GRAPH))
            continue;
        needless += block->size;
        untrained += storage->role == ROLE_UNTRAINED_GRAPH ? block->size : 0;
        if (!largest || block->size > largest->size) largest = block;
    }
    if (!largest || !is_share(needless, failure, 25) || needless < failure->short_by) return false;
    const char *module = module_of_block(state, largest);
    int length = module ? (int)layers_length(module) : 0;
    blame(report, failure->process, largest->stack, needless);
    if (untrained > needless / 2) {
        conclude(report, CAUSE_UNUSED_GRAPH,
                 "%s saves %s for a backward pass that can train nothing: no optimizer has the weights%s%.*s.",
                 model_call_phrase(failure->process, largest->stack).text, SIZE(needless), module ? " of " : " there",
                 length, module ? module : "");
        clear_the_request(report, failure);
        PROPOSE(report, no_grad_for_untrained, AT(largest->stack), .saving = needless);
        return true;
    }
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
