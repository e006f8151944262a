/* Lets PyTorch's kernel do attention that is written by hand, so that the table of scores is never built. */
#include "diagnose/attention.h"
#include "diagnose/frameworks.h"
#include "diagnose/room.h"

static char *label(const struct change *change, const struct did *did) {
    (void)change;
    return format_text("Use scaled_dot_product_attention at %s, which never builds the table of scores.", did->places);
}

static void fuse(struct plan *plan, const struct remedy *remedy) {
    struct scores scores = find_scores(plan->report, state_of(plan));
    if (scores.bytes < remedy->run->device->total / 5) return;
    struct change *change = add_change(plan, remedy, "fused_attention", label);
    change->price = format_text("The kernel rounds otherwise, and draws other numbers for any dropout.");
    ACT(change, fuse_attention, .stack = scores.stack, .rank = scores.rank);
}

REMEDY(fused_attention, .price = PRICE_NONE, .is_workaround = true, .act = fuse) {
    const char *how = stack_runs_in(remedy->process, remedy->stack, "/torch/nn/modules/activation.py")
                          ? ", by calling MultiheadAttention with need_weights=False"
                      : stack_runs_in(remedy->process, remedy->stack, "/transformers/models/")
                          ? ", by loading the model with attn_implementation=\"sdpa\" and not asking for its attentions"
                          : "";
    return format_text("%s scaled_dot_product_attention for %s%s. It never builds the tables of scores, which take %s.",
                       remedy->is_first ? "Use" : "Or use", TARGET(remedy), how, SIZE(remedy->saving));
}
