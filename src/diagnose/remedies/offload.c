/* Keeps what is saved for the backward pass in host RAM. It made a step seven times as long on an H100, so `fix` tries
 * it only when nothing else works. */
#include "diagnose/frameworks.h"
#include "diagnose/room.h"

static void offload(struct plan *plan, const struct remedy *remedy) {
    const struct training *framework = training_of(remedy->run);
    uint64_t saved = needed_state(plan)->by_category[CATEGORY_ACTIVATIONS];
    if (!is_training(plan) || is_applied(plan, "offload") || overflow_of(plan, saved) > 1 ||
        (!plan->facts.wanted && (!saved || saved > 64 * GIB)))
        return;
    struct change *change = add_change(plan, remedy, "offload", label_by_wording);
    change->price = format_text("It takes up to %s of pinned host RAM.", SIZE(saved));
    change->added_time = 6;
    change->is_very_slow = true;
    if (framework && framework->offloading.name)
        set_for_trainer(plan, change, framework->offloading);
    else
        wrap_forward_pass(plan, change, "torch.autograd.graph.save_on_cpu(pin_memory=True)");
}

REMEDY(offload, .price = PRICE_TIME, .is_workaround = true, .act = offload) {
    return format_text("Keep the activations in host RAM until the backward pass.");
}
