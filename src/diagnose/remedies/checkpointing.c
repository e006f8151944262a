/* Computes activations again instead of saving them. */
#include "base/system.h"
#include "diagnose/frameworks.h"
#include "diagnose/layers.h"
#include "diagnose/own_switch.h"
#include "diagnose/room.h"

#include <math.h>

/* A forward pass is about a third of a step's work on the layers, and they are most of the step. */
static const double ADDED_BY_ALL = 0.25;

/* The remedy's figure is the number of layers. */
static char *describe_blocks(const struct change *change, const struct did *did) {
    if (starts_with(did->way, "sequence") && did->pieces)
        return format_text("Checkpoint %s in %" PRIu64 " segments", did->names, did->pieces);
    const char *class = change->actions.items->name;
    const char *kind = class && !starts_with(did->way, "sequence") ? class : "repeated";
    if (!did->pieces) return format_text("Checkpoint the %s blocks", kind);
    return format_text("Checkpoint the first %" PRIu64 " of the %" PRIu64 " %s blocks", did->pieces,
                       change->remedy.figure, kind);
}

static char *label(const struct change *change, const struct did *did) {
    const struct action *action = change->actions.items;
    char *text = action->verb == DO_recompute ? describe_blocks(change, did)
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
    change->added_time = ADDED_BY_ALL;
    change->is_fallback = plan->changes.count > first + 1;
    change->is_last_resort = overflow_of(plan, repeated_bytes(needed_state(plan), 4) / 4 * 3) > 1;
    return change;
}

/* The fewest layers, or segments of a sequence, that leave the card no fuller than that. Zero stands for all. */
static void limit_dose(const struct plan *plan, const struct layers *layers, double fullness, struct action *action) {
    double count = (double)layers->count, all = count * layers->bytes_each;
    if (!overflow_of(plan, 0)) return;
    for (uint64_t parts = layers->count * 3 / 4; parts; parts--)
        if (overflow_of(plan, (uint64_t)((double)parts * layers->saving_each)) <= fullness) action->parts = parts;
    /* All segments but the last are recomputed, which is half of the layers or more. */
    if (!layers->is_sequence || (action->parts && action->parts <= layers->count / 3)) return;
    for (uint64_t pieces = 2; pieces * pieces <= layers->count && !action->pieces; pieces++)
        if (overflow_of(plan, (uint64_t)(all - all / (double)pieces - (double)pieces * layers->bytes_each)) <= fullness)
            action->pieces = pieces;
}

/* The number of segments that leaves least, or zero if recomputing each layer by itself leaves less. */
static uint64_t leanest_segments(const struct layers *layers) {
    double count = (double)layers->count, input = layers->bytes_each - layers->saving_each;
    double least = count * input + layers->bytes_each;
    uint64_t best = 0;
    for (uint64_t pieces = 2; layers->is_sequence && pieces < layers->count; pieces++) {
        double kept = count / (double)pieces * layers->bytes_each + (double)pieces * input;
        if (kept < least) least = kept, best = pieces;
    }
    return best;
}

/* No more than the card needs, then enough for a wide margin, and last all. A switch before it has tried all. */
static void recompute_in_doses(struct plan *plan, const struct remedy *remedy, const struct layers *layers,
                               struct action whole, size_t first) {
    static const double fullness[] = {1, 0.75, 0};
    struct action last = {0};
    unsigned dose = 0;
    for (size_t i = plan->changes.count > first || plan->facts.wanted ? 2 : 0; i < COUNT_OF(fullness); i++) {
        struct action action = whole;
        if (fullness[i]) limit_dose(plan, layers, fullness[i], &action);
        if (!action.parts && !action.pieces) action.pieces = leanest_segments(layers);
        if (dose && action.parts == last.parts && action.pieces == last.pieces) continue;
        struct change *change = add_checkpointing(plan, remedy, first);
        change->dose = dose++;
        change->remedy.figure = layers->count;
        change->added_time *= action.pieces  ? 1 - 1 / (double)action.pieces
                              : action.parts ? (double)action.parts / (double)layers->count
                                             : 1;
        PUSH(change->actions, action);
        last = action;
    }
}

/* After one kind of layer, a model may have another. A failure in the backward pass shows those being recomputed. */
static bool may_recompute(const struct plan *plan, const struct layers *layers) {
    const struct run *run = &plan->report->run;
    if (!is_applied(plan, "checkpoint")) return !runs_in(&run->subject->catalog, "/torch/utils/checkpoint.py");
    return run->incident && !place_of(run->subject, run->incident->stack)->in_backward &&
           layers->bytes_each * layers->ran > (double)run->device->total / 4;
}

static void turn_own_switch_on(struct plan *plan, const struct remedy *remedy, bool is_recomputing) {
    size_t first = plan->changes.count;
    struct own_switches switches = find_checkpoint_switches(plan, is_recomputing);
    for (const struct action *each = switches.list; each->setting; each++) {
        struct change *change = add_checkpointing(plan, remedy, first);
        change->label = label_own_switch;
        change->is_customary = true;
        PUSH(change->actions, *each);
    }
}

/* The job's own switch comes first, then its trainer's, then the model's, and last a change to the calls. */
static void recompute(struct plan *plan, const struct remedy *remedy) {
    const struct catalog *catalog = &remedy->run->subject->catalog;
    const struct training *trainer = training_of(remedy->run);
    bool repeats =
        repeated_bytes(needed_state(plan), 3) && (has_blocks(state_of(plan)) || has_blocks(needed_state(plan)));
    struct layers layers = find_layers(state_of(plan));
    if (!is_training(plan) || isinf(overflow_of(plan, 0))) return;
    size_t first = plan->changes.count;
    if (!is_applied(plan, "checkpoint")) turn_own_switch_on(plan, remedy, !may_recompute(plan, &layers));
    if (!may_recompute(plan, &layers) || !(plan->facts.wanted || repeats || layers.path)) return;
    struct action on_model = {DO_call_method, .stack = layers.path ? layers.stack : repeated_stack(plan)};
    on_model.module = layers.path ? layers.path : module_path_of(plan, on_model.stack);
    FOR_EACH_FRAMEWORK (framework) {
        if (!framework->models || !runs_in(catalog, framework->models->path)) continue;
        const struct checkpoint_switch *own = find_switch(catalog, framework->models);
        on_model.makers = framework->models->makers;
        if (!own || is_applied(plan, "checkpoint")) continue;
        if (own->option && trainer && trainer->checkpointing) {
            struct change *change = add_checkpointing(plan, remedy, first);
            set_for_trainer(plan, change, (struct keyword){own->option, "True"});
            set_for_trainer(plan, change, own->arguments);
        }
        struct change *change = add_checkpointing(plan, remedy, first);
        on_model.method = own->method;
        PUSH(change->actions, on_model);
    }
    struct action whole = {DO_recompute,
                           .stack = on_model.stack,
                           .module = on_model.module,
                           .owner = layers.root,
                           .name = layers.class,
                           .makers = on_model.makers,
                           .is_list = layers.is_list,
                           .updates_buffers = runs_batch_norm(remedy->run->subject)};
    recompute_in_doses(plan, remedy, &layers, whole, first);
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

REMEDY(make_checkpointing_work, .price = PRICE_TIME, .act = recompute) {
    return format_text("Make the switch take effect: the blocks around %s never reach torch.utils.checkpoint. Use the "
                       "model's own method, such as gradient_checkpointing_enable(), and check the condition under "
                       "which its forward() checkpoints. That saves up to %s.",
                       TARGET(remedy), SIZE(remedy->saving));
}

static char *label_mode(const struct change *change, const struct did *did) {
    (void)change;
    return format_text("Call %s.train() at %s, so that its checkpointing takes effect.", did->names, did->places);
}

static void switch_to_training(struct plan *plan, const struct remedy *remedy) {
    struct change *change = add_change(plan, remedy, "train_mode", label_mode);
    change->added_time = ADDED_BY_ALL;
    change->price = format_text("Dropout and batch norm then act as in training.");
    ACT(change, call_method, .method = "train()", .stack = remedy->stack,
        .module = module_path_of(plan, remedy->stack));
}

REMEDY(train_mode, .price = PRICE_TIME, .act = switch_to_training) {
    return format_text(
        "Call the model's train() before %s, also after each evaluation, so that its checkpointing takes "
        "effect. That saves up to %s, and turns any dropout on.",
        model_call_phrase(remedy->process, remedy->stack).text, SIZE(remedy->saving));
}
