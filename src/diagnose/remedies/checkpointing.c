/* Computes activations again instead of saving them. */
#include "diagnose/frameworks.h"
#include "diagnose/room.h"

#include <math.h>

static char *label(const struct change *change, const struct did *did) {
    const struct action *action = change->actions.items;
    char *text = action->verb == DO_recompute ? format_text("Checkpoint the repeated blocks")
                 : action->verb == DO_call_method
                     ? format_text("Call the model's %.*s()", (int)strcspn(action->method, "("), action->method)
                     : format_text("Turn %s on", action->name);
    append_text(&text, "%s%s, so that the backward pass computes %s activations again.", *did->places ? " at " : "",
                did->places, action->verb == DO_recompute ? "their" : "the blocks'");
    if (ends_with(did->way, "_keeping_buffers")) append_text(&text, " Their buffers are left alone as it does.");
    return text;
}

/* The bytes at the lines that have saved at least that many activations. */
static uint64_t repeated_bytes(const struct card_state *state, uint64_t count) {
    uint64_t bytes = 0;
    FOR_EACH (usage, state->by_site)
        if (usage->count >= count) bytes += usage->by_category[CATEGORY_ACTIVATIONS];
    return bytes;
}

/* Layers are in a list, or one call of them has saved several tensors of its own. */
static bool has_blocks(const struct card_state *state) {
    unsigned *counts = allocate(state->places->count, sizeof *counts);
    bool is_found = false;
    FOR_EACH (block, state->blocks) {
        if (block->is_freed || block->category != CATEGORY_ACTIVATIONS) continue;
        const char *path = state->places->of_stack[block->stack].module_path;
        is_found |= ++counts[block->stack] >= 3 || (path && strstr(path, "[*]"));
    }
    free(counts);
    return is_found;
}

static uint32_t repeated_stack(const struct plan *plan) {
    FOR_EACH (usage, state_of(plan)->by_site)
        if (usage->count >= 4 && usage->by_category[CATEGORY_ACTIVATIONS] > usage->bytes / 2)
            return usage->largest_by_category[CATEGORY_ACTIVATIONS].stack;
    return activation_stack(plan);
}

static bool runs_batch_norm(const struct process *process) {
    for (uint32_t stack = 0; stack < process->stack_uses.count; stack++) {
        const char *operation = place_of(process, stack)->operation;
        if (operation && strstr(operation, "batch_norm")) return true;
    }
    return false;
}

static const struct checkpoint_switch *find_switch(const struct catalog *catalog, const struct models *models) {
    for (const struct checkpoint_switch *each = models->switches; each && each->method; each++)
        if (!each->file || release_has(catalog, each->file, each->word)) return each;
    return NULL;
}

static struct change *add_checkpointing(struct plan *plan, const struct remedy *remedy, size_t first) {
    struct change *change = add_change(plan, remedy, "checkpoint", label);
    change->price = format_text("A step takes about a third longer.");
    change->is_fallback = plan->changes.count > first + 1;
    change->is_last_resort = overflow_of(plan, repeated_bytes(needed_state(plan), 4) / 4 * 3) > 1;
    return change;
}

/* The trainer's switch comes first, then the model's, and last a change to the calls. */
static void recompute(struct plan *plan, const struct remedy *remedy) {
    const struct catalog *catalog = &remedy->run->subject->catalog;
    const struct training *trainer = training_of(remedy->run);
    bool repeats =
        repeated_bytes(needed_state(plan), 3) && (has_blocks(state_of(plan)) || has_blocks(needed_state(plan)));
    if (!is_training(plan) || is_applied(plan, "checkpoint") || runs_in(catalog, "/torch/utils/checkpoint.py") ||
        isinf(overflow_of(plan, 0)) || !(plan->facts.wanted || repeats))
        return;
    size_t first = plan->changes.count;
    struct action on_model = {DO_call_method, .stack = repeated_stack(plan)};
    on_model.module = module_path_of(plan, on_model.stack);
    FOR_EACH_FRAMEWORK (framework) {
        if (!framework->models || !runs_in(catalog, framework->models->path)) continue;
        const struct checkpoint_switch *own = find_switch(catalog, framework->models);
        on_model.makers = framework->models->makers;
        if (!own) continue;
        if (own->option && trainer && trainer->checkpointing) {
            struct change *change = add_checkpointing(plan, remedy, first);
            set_for_trainer(plan, change, (struct keyword){own->option, "True"});
            set_for_trainer(plan, change, own->arguments);
        }
        struct change *change = add_checkpointing(plan, remedy, first);
        on_model.method = own->method;
        PUSH(change->actions, on_model);
    }
    struct change *change = add_checkpointing(plan, remedy, first);
    ACT(change, recompute, .stack = on_model.stack, .module = on_model.module, .makers = on_model.makers,
        .updates_buffers = runs_batch_norm(remedy->run->subject));
}

REMEDY(checkpointing, .price = PRICE_TIME, .is_workaround = true, .act = recompute) {
    const struct training *framework = training_of(remedy->run);
    bool has_switch = remedy->site->at.file && strstr(remedy->site->at.file, "/transformers/models/");
    if (has_switch && framework && framework->checkpointing)
        return format_text("Recompute instead of saving: set %s in %s. Up to %s is being saved for backward.",
                           framework->checkpointing, framework->settings, SIZE(remedy->saving));
    if (has_switch)
        return format_text("Recompute instead of saving: call the model's "
                           "gradient_checkpointing_enable({\"use_reentrant\": False}). Up to %s is "
                           "being saved for backward.",
                           SIZE(remedy->saving));
    return format_text(
        "Recompute instead of saving: wrap the repeated blocks around %s in torch.utils.checkpoint, with "
        "use_reentrant=False. Up to %s is being saved for backward.",
        TARGET(remedy), SIZE(remedy->saving));
}

REMEDY(checkpointing_if_training, .price = PRICE_TIME, .condition = "this is training", .is_workaround = true) {
    return format_text(
        "A snapshot does not show whether these are saved for backward. If this is training, wrap the repeated "
        "blocks around %s in torch.utils.checkpoint. If it is not, make sure that %s runs under torch.no_grad().",
        TARGET(remedy), model_call_phrase(remedy->process, remedy->stack).text);
}

REMEDY(checkpointing_if_layers, .price = PRICE_TIME, .condition = "the loop is a model's layers",
       .is_workaround = true) {
    return format_text("If the loop is a model's layers, use a smaller batch or torch.utils.checkpoint instead.");
}
