/* Memory climbs from step to step. */
#include "diagnose/rule.h"

uint64_t leaked_bytes(const struct failure *failure) {
    const struct growth *growth = &failure->growth;
    return growth->sites.count && failure->state->frees >= growth->sites.items[0].steps ? growth->grown : 0;
}

void note_rate(struct report *report, const struct device *device, const struct growth *growth) {
    report->growth_per_step = (uint64_t)growth->per_step;
    report->served = find_outer_loop(report->run.subject, device, growth);
}

/* How much more this step has taken, or wants, than any before it did. */
static uint64_t sudden_rise(const struct failure *failure) {
    const struct device *device = failure->device;
    uint64_t usual = 0;
    for (size_t i = 0; i + 1 < device->steps.count; i++)
        RAISE(usual, excess(device->steps.items[i].peak, device->steps.items[i].floor));
    uint64_t wanted = failure->ledger[ROW_TENSORS] + failure->ledger[ROW_OUTSIDE] + failure->request;
    return excess(excess(wanted, LAST(device->steps).floor), usual);
}

static const struct site_usage *find_growth(struct report *report, const struct failure *failure) {
    const struct growth *growth = &failure->growth;
    /* After an attach, what came before may be the same leak. */
    bool is_enough = failure->process->header.is_attached
                         ? growth->grown >= MIB
                         : is_share(growth->grown, failure, 2) && growth->grown >= failure->short_by;
    if (!is_enough || growth->grown < sudden_rise(failure)) return NULL;
    const struct growing_site *top = &growth->sites.items[0];
    const struct site *site = top->history->site;
    const struct site_usage *held = usage_of(failure->state, site);
    if (!held) return NULL;
    FOR_EACH (growing, growth->sites) {
        const struct site_usage *usage = usage_of(failure->state, growing->history->site);
        if (usage) blame(report, failure->process, usage->stack, usage->bytes);
    }
    return held;
}

static void weigh_growth(struct report *report, const struct failure *failure, const struct site_usage *held) {
    const struct growth *growth = &failure->growth;
    const struct growing_site *top = &growth->sites.items[0];
    if (!report->served.requests && held->count < top->steps / failure->state->turns_in_step / 2 &&
        held->largest < held->bytes / 2)
        add_evidence(report, "That is an average over %" PRIu64 " steps: it keeps one only every few steps.",
                     top->steps / failure->state->turns_in_step);
    if (growth->sites.count > 1 && top->grown < growth->grown / 10 * 9)
        add_evidence(report, "%zu lines grow, by %s in all.", growth->sites.count, SIZE(growth->grown));
    if (failure->process->header.is_attached)
        add_evidence(report, "Those figures count from the attach; the line has probably left more from before.");
    clear_the_request(report, failure);
}

const struct site_usage *blame_growth(struct report *report, const struct failure *failure) {
    const struct site_usage *held = find_growth(report, failure);
    if (held) weigh_growth(report, failure, held);
    return held;
}

struct holder_total find_holder_of_growth(const struct device *device, const struct growth *growth) {
    const struct card_state *state = named_state(device);
    bool *is_growing = allocate(state->places->sites.count, sizeof *is_growing);
    FOR_EACH (growing, growth->sites) is_growing[growing->history->site->index] = true;
    struct holder_totals list = total_by_holder(state, is_growing);
    struct holder_total most = {0};
    FOR_EACH (holder, list.groups)
        if (holder->chosen_bytes > most.chosen_bytes) most = *holder;
    free(list.groups.items);
    free(is_growing);
    return most.how != HOLD_NATIVE && most.chosen_bytes >= growth->grown / 5 ? most : (struct holder_total){0};
}

void propose_for_growth(struct report *report, const struct growth *growth, const struct holder_total *holder) {
    const struct growing_site *top = &growth->sites.items[0];
    const struct site *site = top->history->site;
    uint32_t stack = holder->stored_at ? holder->stored_at : top->history->stack;
    if (ends_with(site->at.file, "/transformers/trainer_pt_utils.py"))
        PROPOSE(report, reduce_trainer_logits, AT(top->history->stack), .saving = growth->grown);
    else if (holder->name)
        propose_letting_go(report, holder, stack);
    else if (report->run.device->has_blocks)
        PROPOSE(report, move_results, AT(stack), .saving = top->grown);
    else
        PROPOSE(report, free_allocations, AT(stack), .saving = top->grown);
}

static bool was_training(const struct process *process) {
    for (uint32_t stack = 0; stack < process->stack_uses.count; stack++)
        if (place_of(process, stack)->in_backward && process->stack_uses.items[stack].last > process->step_starts[2])
            return true;
    return false;
}

/* Results that are kept, graphs that are kept and a model's own layers all look like this where graphs are not seen. */
static void propose_without_graphs(struct report *report, const struct failure *failure,
                                   const struct site_usage *held) {
    PROPOSE(report, keep_plain_values, AT(held->stack), .saving = failure->growth.grown);
    if (!was_training(failure->process))
        PROPOSE(report, no_grad_if_no_backward, AT(held->stack), .saving = failure->growth.grown);
    if (LAST(failure->device->steps).is_model_step) return;
    add_evidence(report, "These steps are turns of a loop with no module. If it is a model's layers, they are kept for "
                         "the backward pass and are no leak: a snapshot cannot tell.");
    PROPOSE(report, checkpointing_if_layers, AT(held->stack));
}

bool growth_rule(struct report *report, const struct failure *failure) {
    const struct site_usage *held = find_growth(report, failure);
    if (!held) return false;
    const struct growth *growth = &failure->growth;
    const struct growing_site *top = &growth->sites.items[0];
    struct holder_total holder = find_holder_of_growth(failure->device, growth);
    if (holder.name) {
        conclude(report, CAUSE_GROWTH, "Memory grows by %s every %s: %s keeps %" PRIu64 " tensor%s alive, %s.",
                 SIZE(growth_rate(report)), growth_unit(report), holder.name, holder.count, plural(holder.count),
                 SIZE(holder.bytes));
        describe_holder(report, &holder);
        weigh_growth(report, failure, held);
        propose_for_growth(report, growth, &holder);
        return true;
    }
    weigh_growth(report, failure, held);
    bool is_tensor = failure->device->has_blocks && !held->by_category[CATEGORY_OUTSIDE];
    conclude(report, CAUSE_GROWTH, "Memory grows by %s every %s: %s has left %" PRIu64 " %s%s alive, %s.",
             SIZE(growth_rate(report)), growth_unit(report), SITE(held->site), held->count,
             is_tensor ? "tensor" : "allocation", plural(held->count), SIZE(held->bytes));

    if (!is_tensor) {
        PROPOSE(report, free_allocations, AT(held->stack), .saving = top->grown);
    } else if (!can_see(&failure->process->catalog, SEES_GRAPHS)) {
        propose_without_graphs(report, failure, held);
    } else if (held->graph_bytes > held->bytes / 2) {
        PROPOSE(report, detach, AT(held->stack), .saving = growth->grown);
    } else {
        propose_for_growth(report, growth, &holder);
    }
    return true;
}

/* Too few steps have run to see a rise, but one graph reaches back through all of them. */
bool chained_graph_rule(struct report *report, const struct failure *failure) {
    const struct card_state *state = failure->state;
    const struct holder_total *holder = report->holders.groups.count ? report->holders.groups.items : NULL;
    uint64_t steps = holder && holder->first_step ? state->steps_begun - holder->first_step : 0;
    if (steps < 2 || holder->how != HOLD_GRAPH || state->trained_steps < steps || failure->growth.sites.count ||
        !is_share(holder->old_bytes, failure, 20))
        return false;
    report->growth_per_step = holder->old_bytes / steps;
    blame(report, failure->process, holder->largest.stack, holder->bytes);
    conclude(report, CAUSE_GROWTH,
             "Memory grows by about %s every step: %s keeps the graphs of %" PRIu64 " earlier steps alive, %s.",
             SIZE(report->growth_per_step), holder->name, steps, SIZE(holder->old_bytes));
    describe_holder(report, holder);
    clear_the_request(report, failure);
    propose_letting_go(report, holder, holder->stored_at ? holder->stored_at : holder->largest.stack);
    return true;
}
