/* Spares the copies of the weights that an optimizer's step and DDP make. */
#include "diagnose/frameworks.h"
#include "diagnose/room.h"

#include <math.h>

static char *label_foreach(const struct change *change, const struct did *did) {
    if (change->is_fallback) return format_text("Use the fused AdamW, whose step needs no copy of the weights.");
    return format_text("Give the optimizer at %s foreach=False, so that its step needs no copy of all the weights.",
                       did->places);
}

static void step_in_turn(struct plan *plan, const struct remedy *remedy) {
    static const char *const optimizers[] = {"Adam",     "AdamW",   "Adamax", "NAdam", "RAdam", "Adagrad",
                                             "Adadelta", "RMSprop", "Rprop",  "SGD",   "ASGD",  NULL};
    static const char *const unless[] = {"fused", NULL};
    const struct training *framework = training_of(remedy->run);
    struct change *change = add_change(plan, remedy, "foreach_off", label_foreach);
    ACT(change, set_option, .name = "foreach", .value = "False", .calls = optimizers, .unless = unless);
    const struct run *whole = plan->facts.with_room ? plan->facts.with_room : remedy->run;
    if (!framework || !framework->fused_adam.name || !runs_in(&whole->subject->catalog, "/torch/optim/adam")) return;
    change = add_change(plan, remedy, "foreach_off", label_foreach);
    change->is_fallback = true;
    set_for_trainer(plan, change, framework->fused_adam);
}

REMEDY(foreach_off, .price = PRICE_TIME, .act = step_in_turn) {
    return format_text("Give the optimizer foreach=False, or fused=True. Its step at %s then needs no copy of the "
                       "weights, which saves up to %s.",
                       TARGET(remedy), SIZE(remedy->saving));
}

static char *label_buckets(const struct change *change, const struct did *did) {
    (void)change;
    return format_text(
        "Set gradient_as_bucket_view=True at %s, so that DistributedDataParallel keeps the gradients only once.",
        did->places);
}

static void share_buckets(struct plan *plan, const struct remedy *remedy) {
    static const char *const calls[] = {"DistributedDataParallel", "DDPStrategy", "DistributedDataParallelKwargs",
                                        NULL};
    double overflow = overflow_of(plan, state_of(plan)->by_category[CATEGORY_BUCKETS]);
    struct change *change = add_change(plan, remedy, "bucket_view", label_buckets);
    change->is_last_resort = overflow > 1 && !isinf(overflow);
    ACT(change, set_option, .name = "gradient_as_bucket_view", .value = "True", .calls = calls);
}

REMEDY(gradients_in_buckets, .price = PRICE_NONE, .act = share_buckets) {
    return format_text("Give DistributedDataParallel gradient_as_bucket_view=True. Its buckets are a second copy of "
                       "the gradients, %s.",
                       SIZE(remedy->saving));
}
