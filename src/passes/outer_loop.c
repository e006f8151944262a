#include "passes/outer_loop.h"

enum { FEWEST_REQUESTS = 3, FEWEST_STEPS_IN_EACH = 3 };

/* A line that first ran before the model did, and comes round again less often than any other such. May be NULL. */
static const struct stack_use *find_head(const struct process *process, bool *generates) {
    uint64_t model_first = UINT64_MAX;
    for (uint32_t stack = 0; stack < process->stack_uses.count; stack++) {
        const struct stack_use *use = &process->stack_uses.items[stack];
        if (!place_of(process, stack)->root_call || use->count < FEWEST_REQUESTS || use->last < process->step_starts[2])
            continue;
        model_first = MINIMUM(model_first, use->first);
        *generates |= place_of(process, stack)->phase == PHASE_GENERATION;
    }
    const struct stack_use *head = NULL;
    for (uint32_t stack = 0; stack < process->stack_uses.count; stack++) {
        const struct stack_use *use = &process->stack_uses.items[stack];
        if (place_of(process, stack)->root_call || use->count < FEWEST_REQUESTS || use->first > model_first ||
            use->last < model_first)
            continue;
        bool is_running = use->last + 2 * (use->last - use->first) / (use->count - 1) > process->step_starts[0];
        if (is_running && (!head || use->count < head->count)) head = use;
    }
    return head;
}

static size_t sample_after(const struct device *device, uint64_t position) {
    size_t at = 0;
    while (at + 1 < device->steps.count && device->steps.items[at].position < position) at++;
    return at;
}

static int by_value(const void *a, const void *b) { return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b); }

/* How many steps have left something at the site. */
static uint64_t count_leaving_steps(const struct card_state *state, const struct site *site) {
    ARRAY(uint32_t) steps = {0};
    FOR_EACH (block, state->blocks)
        if (!block->is_freed && state->places->of_stack[block->stack].site == site) PUSH(steps, block->step);
    SORT(steps, by_value);
    uint64_t count = 0;
    FOR_EACH (step, steps) count += step == steps.items || *step != step[-1];
    free(steps.items);
    return count;
}

struct outer_loop find_outer_loop(const struct process *process, const struct device *device,
                                  const struct growth *growth) {
    bool generates = false;
    const struct stack_use *head = growth->sites.count && !process->backward_nodes && !process->marked_steps
                                       ? find_head(process, &generates)
                                       : NULL;
    if (!head) return (struct outer_loop){0};
    size_t first = sample_after(device, head->first), last = sample_after(device, head->last);
    uint64_t steps = device->steps.items[last].step - device->steps.items[first].step, grown = 0;
    FOR_EACH (site, growth->sites) grown += excess(site->history->at_steps[last], site->history->at_steps[first]);
    bool is_by_request =
        generates || count_leaving_steps(named_state(device), growth->sites.items[0].history->site) <= 2 * head->count;
    if (!grown || !is_by_request || steps < FEWEST_STEPS_IN_EACH * (head->count - 1)) return (struct outer_loop){0};
    return (struct outer_loop){head->count, grown / (head->count - 1)};
}
