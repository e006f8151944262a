/* Turns off what a model does only while it trains. The detail is the struct holder_total that it stores to. */
#include "diagnose/room.h"

static char *label(const struct change *change, const struct did *did) {
    const struct holder_total *holder = change->remedy.detail;
    return format_text("Put %s in eval mode for the loop at %s, where it stores to %s in train mode.", did->names,
                       did->places, holder->name);
}

static void switch_mode(struct plan *plan, const struct remedy *remedy) {
    struct change *change = add_change(plan, remedy, "eval_mode", label);
    ACT(change, switch_mode, .stack = remedy->stack, .module = module_path_of(plan, remedy->stack));
}

REMEDY(eval_mode, .price = PRICE_NONE, .act = switch_mode) { return format_text("Call the model's eval() first."); }
