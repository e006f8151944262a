/* Modules have their switch for checkpointing on, and save their activations all the same. */
#include "diagnose/batch.h"
#include "diagnose/frameworks.h"
#include "state/module_path.h"

/* Libraries have their own, such as DeepSpeed's activation_checkpointing and fairscale's checkpoint_activations. */
static bool is_checkpointed(const struct process *process, uint32_t stack) {
    return place_of(process, stack)->in_backward || place_of(process, stack)->is_compiled ||
           stack_runs_in(process, stack, "/checkpoint.py") || stack_runs_in(process, stack, "checkpointing.py") ||
           stack_runs_in(process, stack, "/checkpoint_activations.py") ||
           stack_runs_in(process, stack, "/torch/autograd/function.py");
}

bool skipped_checkpointing_rule(struct report *report, const struct failure *failure) {
    const struct card_state *state = failure->state;
    uint64_t saved = 0, in_eval_mode = 0, checkpointed = 0;
    const struct block *largest = NULL;
    FOR_EACH (block, state->blocks) {
        uint64_t traits = block->in_graph && !block->is_freed ? module_traits_of(state, block) : 0;
        const char *path = traits & MODULE_ASKS_FOR_CHECKPOINTING ? module_of_block(state, block) : NULL;
        if (!path || !strstr(path, "[*]")) continue; /* a head or a loss is in no repeated block */
        if (is_checkpointed(failure->process, block->stack)) {
            checkpointed += block->size;
            continue;
        }
        saved += block->size;
        in_eval_mode += traits & MODULE_IS_IN_EVAL_MODE ? block->size : 0;
        if (!largest || block->size > largest->size) largest = block;
    }
    if (!largest || checkpointed || !is_share(saved, failure, 10) || saved < failure->short_by ||
        saved < SUM_OF(state, graph_bytes) / 2)
        return false;
    const char *path = module_of_block(state, largest);
    blame(report, failure->process, largest->stack, saved);
    conclude(report, CAUSE_WORKING_SET,
             "Checkpointing is switched on but did not happen: %.*s saved %s of activations for the backward pass.",
             (int)layers_length(path), path, SIZE(saved));
    if (in_eval_mode > saved / 2)
        add_evidence(report,
                     "Those modules are in evaluation mode, as from_pretrained() and eval() leave them, and most "
                     "models checkpoint only in training mode.");
    clear_the_request(report, failure);
    if (in_eval_mode > saved / 2)
        PROPOSE(report, train_mode, AT(largest->stack), .saving = saved, .is_shown = true);
    else
        PROPOSE(report, make_checkpointing_work, AT(largest->stack), .saving = saved, .is_shown = true);
    propose_less_at_once(report, failure, saved);
    return true;
}
