/* DataParallel joins all the cards' outputs on one, where the loss then makes more of that size. */
#include "diagnose/batch.h"
#include "diagnose/frameworks.h"

static bool is_gather(const struct process *process, uint32_t stack) {
    return stack_calls(&process->catalog, stack, "/torch/nn/parallel/scatter_gather.py", "gather");
}

/* The stack that has lately gathered most, or zero. What it made may be gone, and only its copies left. */
static uint32_t find_gather(const struct failure *failure, const struct shape_record **largest) {
    const struct process *process = failure->process;
    uint32_t found = 0;
    for (uint32_t stack = 0; stack < process->catalog.stacks.count; stack++) {
        bool is_request = stack == failure->incident->stack;
        const struct stack_use *use = stack < process->stack_uses.count ? &process->stack_uses.items[stack] : NULL;
        uint32_t id = is_request                                    ? failure->incident->shape
                      : use && use->last >= process->step_starts[2] ? use->largest[0].shape
                                                                    : 0;
        const struct shape_record *shape = shape_of(&process->catalog, id);
        if (shape && (!*largest || count_elements(shape) > count_elements(*largest)) && is_gather(process, stack))
            *largest = shape, found = stack;
    }
    return found;
}

/* It is for the whole batch, and so larger than what any one card's part makes. */
static bool is_of_whole_batch(const struct process *process, uint32_t stack, uint32_t id,
                              const struct shape_record *output) {
    const struct shape_record *shape = shape_of(&process->catalog, id);
    return shape && count_elements(shape) == count_elements(output) &&
           (!place_of(process, stack)->root_call || is_gather(process, stack));
}

bool gathered_rule(struct report *report, const struct failure *failure) {
    const struct process *process = failure->process;
    const struct shape_record *output = NULL;
    uint32_t stack = count_devices(process) > 1 ? find_gather(failure, &output) : 0;
    if (!output) return false;
    uint64_t bytes =
        is_of_whole_batch(process, failure->incident->stack, failure->incident->shape, output) ? failure->request : 0;
    FOR_EACH (block, failure->state->blocks)
        if (!block->is_freed && is_of_whole_batch(process, block->stack, block->shape, output)) bytes += block->size;
    /* A list of every step's outputs is a leak. */
    if (!is_share(bytes, failure, 25) || bytes < failure->short_by || failure->growth.grown > bytes / 2) return false;
    uint64_t others = 0;
    FOR_EACH_DEVICE (device, process) RAISE(others, device == failure->device ? 0 : device->peak_in_use);
    blame(report, process, stack, bytes);
    conclude(report, CAUSE_WORKING_SET,
             "DataParallel gathers the outputs of all %u cards on GPU %u, at %s: they and what is computed from them "
             "want %s there.",
             count_devices(process), failure->device->index, SITE(place_of(process, stack)->site), SIZE(bytes));
    add_evidence(report, "They are %s. No other card held more than %s.", SHAPE(output), SIZE(others));
    clear_the_request(report, failure);
    PROPOSE(report, loss_on_each_card, AT(stack), .saving = bytes);
    PROPOSE(report, process_for_each_card, AT(stack));
    propose_less_at_once(report, failure, bytes);
    return true;
}
