/* Builds no graph for a pass that needs none. */
#include "diagnose/room.h"
#include "sites/code_kinds.h"
#include "state/module_path.h"

static char *label(const struct change *change, const struct did *did) {
    (void)change;
    return format_text("Run %s under torch.no_grad(): no backward pass uses its graph.", did->places);
}

static const char *const *paths_of_trainers(struct plan *plan) {
    ARRAY(const char *) paths = {0};
    FOR_EACH_FRAMEWORK (framework)
        for (const char *const *path = framework->paths; framework->training && *path; path++) PUSH(paths, *path);
    PUSH(paths, NULL);
    return owned_by(plan, paths.items);
}

static void drop_graph(struct plan *plan, const struct remedy *remedy) {
    if (remedy->kind->condition && is_training(plan)) return;
    const struct report *report = plan->report;
    struct action action = {DO_wrap,
                            .context = "torch.no_grad()",
                            .extent = "untrained",
                            .stacks = {remedy->stack},
                            .drops_graph = true,
                            .spares_training = true,
                            .trainers = paths_of_trainers(plan)};
    size_t count = 1;
    FOR_EACH (site, report->sites)
        if (count < MOST_STACKS && site->stack != remedy->stack && site->bytes >= report->sites.items->bytes / 4 &&
            place_of(site->process, site->stack)->category == CATEGORY_ACTIVATIONS)
            action.stacks[count++] = site->stack;
    struct change *change = add_change(plan, remedy, "no_grad", label);
    PUSH(change->actions, action);
}

REMEDY(no_grad, .price = PRICE_NONE, .act = drop_graph) {
    return format_text(
        "Run %s under torch.no_grad() or torch.inference_mode(); model.eval() does not do that. It frees up to %s.",
        model_call_phrase(remedy->process, remedy->stack).text, SIZE(remedy->saving));
}

REMEDY(no_grad_if_inference, .price = PRICE_NONE, .condition = "no backward pass is meant to follow",
       .act = drop_graph) {
    return format_text("If this is only inference, run %s under torch.no_grad(), which saves none of it.",
                       model_call_phrase(remedy->process, remedy->stack).text);
}

REMEDY(no_grad_if_no_backward, .price = PRICE_NONE, .condition = "no backward pass is meant to follow") {
    return format_text("If no backward pass is meant to follow, run %s under torch.no_grad().",
                       model_call_phrase(remedy->process, remedy->stack).text);
}

static char *label_frozen(const struct change *change, const struct did *did) {
    const char *module = change->actions.items->module;
    return module ? format_text("Run the frozen %s at %s under torch.no_grad().", module, did->places)
                  : format_text("Stop making the frozen part's input require a gradient, at %s.", did->places);
}

static bool runs_reentrant_checkpoint(const struct catalog *catalog) {
    FOR_EACH (frame, catalog->python)
        if (strcmp(path_in_torch(catalog_text(catalog, frame->file)), "utils/checkpoint.py") == 0 &&
            strcmp(catalog_text(catalog, frame->function), "forward") == 0)
            return true;
    return false;
}

static void wrap_frozen(struct plan *plan, const struct remedy *remedy, const char *path, size_t length) {
    struct change *change = add_change(plan, remedy, "no_grad", label_frozen);
    ACT(change, wrap, .context = "torch.no_grad()", .extent = "module", .stacks = {remedy->stack},
        .module = OWNED_TEXT(plan, "%.*s", (int)length, path), .drops_graph = true);
}

/* The whole model comes last, as some other part of it may be trained. */
static void drop_frozen_graph(struct plan *plan, const struct remedy *remedy) {
    static const char *const calls[] = {"enable_input_require_grads", NULL};
    const char *path = module_path_of(plan, remedy->stack);
    size_t first = plan->changes.count, part = path ? layers_length(path) : 0, whole = path ? model_length(path) : 0;
    if (part) wrap_frozen(plan, remedy, path, part);
    /* Reentrant checkpointing trains nothing unless its input requires a gradient. */
    if (!runs_reentrant_checkpoint(&remedy->run->subject->catalog)) {
        struct change *change = add_change(plan, remedy, "no_grad", label_frozen);
        ACT(change, remove_call, .calls = calls);
    }
    if (whole < part) wrap_frozen(plan, remedy, path, whole);
    fall_back_in_turn(plan, first);
}

REMEDY(no_grad_for_frozen, .price = PRICE_NONE, .act = drop_frozen_graph) {
    return format_text("Run %s under torch.no_grad(), unless you want the gradient of its input. That frees %s.",
                       model_call_phrase(remedy->process, remedy->stack).text, SIZE(remedy->saving));
}

static void drop_untrained_graph(struct plan *plan, const struct remedy *remedy) {
    const char *path = module_path_of(plan, remedy->stack);
    size_t first = plan->changes.count, part = path ? layers_length(path) : 0, whole = path ? model_length(path) : 0;
    if (whole) wrap_frozen(plan, remedy, path, whole);
    if (part > whole) wrap_frozen(plan, remedy, path, part);
    fall_back_in_turn(plan, first);
}

REMEDY(no_grad_for_untrained, .price = PRICE_NONE, .act = drop_untrained_graph) {
    return format_text("Run that module at %s under torch.no_grad(), or freeze it with requires_grad_(False); eval() "
                       "does neither. That frees %s.",
                       model_call_phrase(remedy->process, remedy->stack).text, SIZE(remedy->saving));
}
