/* A request that is probably a mistake. */
#include "diagnose/changes.h"

static char *label(const struct change *change, const struct did *did) {
    (void)change;
    return format_text("Drop the last dimension of %s: a column meets a row at %s.", did->names, did->places);
}

static void align(struct plan *plan, const struct remedy *remedy) {
    const struct shape_record *shape = plan->report->tensor;
    if (shape && (shape->rank != 2 || shape->sizes[0] != shape->sizes[1])) return;
    struct change *change = add_change(plan, remedy, "broadcast", label);
    change->alters_results = true;
    change->price = format_text("Each row was compared with every other before.");
    ACT(change, align_operands, .stack = remedy->stack);
}

REMEDY(check_broadcast, .price = PRICE_NONE, .act = align) {
    return format_text("Check the operands' shapes at %s. A result this much larger than its inputs comes from "
                       "broadcasting, as when (N, 1) meets (N,) and gives (N, N).",
                       TARGET(remedy));
}

REMEDY(check_size, .price = PRICE_NONE, .act = align) {
    return format_text("Check the size that %s computes.", TARGET(remedy));
}
