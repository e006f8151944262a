/* Takes the loss without building all the logits. */
#include "diagnose/frameworks.h"
#include "diagnose/logits.h"
#include "diagnose/own_switch.h"
#include "diagnose/room.h"

/* At the failure, or else where the job that had room peaked. */
static struct logits logits_of(const struct plan *plan) {
    const struct run *run = &plan->report->run, *whole = plan->facts.with_room;
    struct logits logits = logits_in(run->subject, state_of(plan), run->incident, plan->report->requested);
    return logits.bytes || !whole ? logits : logits_in(whole->subject, &whole->device->peak, NULL, 0);
}

static bool is_head(const struct process *process, uint32_t stack, uint32_t shape, uint64_t classes) {
    const struct place *place = place_of(process, stack);
    return place->module_class && strcmp(place->module_class, "Linear") == 0 && !place->in_backward &&
           last_size(shape_of(&process->catalog, shape)) == classes;
}

/* On which a linear layer made them, or zero. */
static uint32_t stack_of_head(const struct plan *plan, uint64_t classes) {
    const struct run *run = &plan->report->run;
    if (run->incident && is_head(run->subject, run->incident->stack, run->incident->shape, classes))
        return run->incident->stack;
    FOR_EACH (block, state_of(plan)->blocks)
        if (is_head(run->subject, block->stack, block->shape, classes)) return block->stack;
    return 0;
}

static char *label_switch(const struct change *change, const struct did *did) {
    const struct action *action = change->actions.items;
    return format_text("Set %s=%s, so that the loss is computed without building the logits.",
                       action->setting ? did->names : action->name, action->value);
}

static char *label_chunks(const struct change *change, const struct did *did) {
    return format_text("Run the last layer and the loss on %" PRIu64 " rows at a time, at %s, so that the logits are "
                       "never built whole.",
                       change->actions.items->rows, did->places);
}

/* A chunk has three copies in float32, which get a sixteenth of the card. */
static uint64_t rows_in_chunk(const struct plan *plan, const struct logits *logits) {
    uint64_t most = MINIMUM(plan->facts.capacity / 16 / (12 * logits->classes), logits->rows / 4), rows = 32;
    while (2 * rows <= most) rows *= 2;
    return rows;
}

static void spare_logits(struct plan *plan, const struct remedy *remedy) {
    const struct run *run = remedy->run, *whole = plan->facts.with_room ? plan->facts.with_room : run;
    struct logits logits = logits_of(plan);
    if (!is_training(plan) || is_applied(plan, "fused_loss") || logits.bytes < run->device->total / 8) return;
    const struct training *trainer = training_of(run);
    const struct models *models = NULL;
    FOR_EACH_FRAMEWORK (framework)
        if (framework->models && framework->models->causal_loss &&
            runs_function(&whole->subject->catalog, framework->models->causal_loss))
            models = framework->models;

    size_t first = plan->changes.count;
    struct action own = find_own_switch(plan, "liger|(fused|chunked)_(linear_)?(ce|cross_entropy|loss)$");
    if (own.setting && !(trainer && strstr(own.setting, "liger"))) { /* that one is the trainer's */
        struct change *change = add_change(plan, remedy, "fused_loss", label_switch);
        change->needs[0] = strstr(own.setting, "liger") ? "liger-kernel" : NULL;
        PUSH(change->actions, own);
    }
    const struct trainer_switch *each = trainer && logits.are_of_tokens ? trainer->fused_losses : NULL;
    for (; (each = find_trainer_switch(plan, each)); each++) {
        struct change *change = add_change(plan, remedy, "fused_loss", label_switch);
        change->needs[0] = each->needs;
        change->is_opaque = each->is_opaque;
        set_for_trainer(plan, change, each->keyword);
    }
    uint32_t head = stack_of_head(plan, logits.classes), stack = head ? head : activation_stack(plan);
    if (head || models) {
        struct change *change = add_change(plan, remedy, "fused_loss", label_chunks);
        change->added_time = 0.1;
        change->price = models ? format_text("In training, the model's output then has no logits.") : NULL;
        ACT(change, chunk_loss, .stack = stack, .rows = rows_in_chunk(plan, &logits),
            .module = module_path_of(plan, stack), .makers = models ? models->makers : NULL);
    }
    fall_back_in_turn(plan, first);
}

REMEDY(loss_in_chunks, .price = PRICE_TIME, .is_workaround = true, .act = spare_logits) {
    return format_text("%s the loss a few thousand rows at a time, or with a fused loss such as Liger's, so that "
                       "the whole of the logits is never built. Recomputing layers does not shrink them.",
                       remedy->is_first ? "Compute" : "Or compute");
}

REMEDY(last_logits_only, .price = PRICE_NONE) {
    return format_text(
        "Compute logits for the last position only, which is all that generation reads: slice the hidden "
        "states before the head, or pass logits_to_keep=1. That saves nearly %s.",
        SIZE(remedy->saving));
}

/* figure: whether the line takes their softmax. */
REMEDY(logits_in_slices, .price = PRICE_TIME) {
    if (remedy->figure)
        return format_text(
            "Do not take the softmax of all the logits at %s. Gather the ones that you need, and subtract "
            "a logsumexp that is taken a few rows at a time.",
            TARGET(remedy));
    return format_text("Run the head and what reads its logits on a few thousand rows at a time, around %s, or only on "
                       "the positions that you need, such as the last.",
                       TARGET(remedy));
}
