/* Settings of libraries beside PyTorch. The detail is a struct framework. */
#include "diagnose/causes/arena.h"
#include "diagnose/frameworks.h"

REMEDY(fewer_communicators, .price = PRICE_TIME) {
    return format_text("Use fewer communicators and process groups, or lower NCCL_BUFFSIZE or NCCL_MAX_NCHANNELS.");
}

REMEDY(shrink_arena, .price = PRICE_NONE) {
    return format_text("%s", ((const struct framework *)remedy->detail)->arena->to_shrink);
}

REMEDY(enlarge_arena, .price = PRICE_NONE) {
    return format_text("Or let the arena have more of the %s that was free: %s.", SIZE(remedy->saving),
                       ((const struct framework *)remedy->detail)->arena->to_enlarge);
}

REMEDY(expose_arena, .price = PRICE_NONE) {
    const struct framework *framework = remedy->detail;
    char *text =
        format_text("Run it again with %s. Each buffer then comes from CUDA, so the report can name what holds memory.",
                    framework->arena->to_expose);
    if (framework->arena->doubtful_value)
        append_text(&text, " %s=%s is documented to do the same, but some releases still pool with it.",
                    property_key(framework->arena->variable), framework->arena->doubtful_value);
    return text;
}

static char *label_reduction(const struct change *change, const struct did *did) {
    const struct action *action = change->actions.items;
    char *text = format_text("Have Trainer keep only each logit row's best index, with %s.", action->reducer);
    if (strcmp(did->way, "added") == 0)
        append_text(&text, " %s then gets indices in place of logits: check that it wants them.", action->consumer);
    return text;
}

static char *label_gathering(const struct change *change, const struct did *did) {
    (void)did;
    return format_text("Have Trainer move its predictions to host RAM after each batch, with %s.",
                       change->actions.items->name);
}

static void gather_less(struct plan *plan, const struct remedy *remedy) {
    const struct training *framework = training_of(remedy->run);
    const struct gathering *gathering = framework ? framework->gathering : NULL;
    if (!gathering) return;
    struct change *change = add_change(plan, remedy, "reduce_logits", label_reduction);
    ACT(change, reduce_early, .calls = gathering->calls, .consumer = gathering->consumer,
        .reducer = gathering->reducer);
    change = add_change(plan, remedy, "move_to_cpu", label_gathering);
    change->price = format_text("All the logits then have to fit in host RAM, twice over.");
    change->is_last_resort = change->is_workaround = true;
    set_for_trainer(plan, change, gathering->on_host);
}

REMEDY(reduce_trainer_logits, .price = PRICE_NONE, .act = gather_less) {
    return format_text(
        "The Trainer joins every batch's logits on the card for compute_metrics. Give it preprocess_logits_for_metrics "
        "to keep only what you need, such as logits.argmax(-1), or set eval_accumulation_steps. That frees %s.",
        SIZE(remedy->saving));
}
