/* Lets fewer calls into a function at once. The detail is its name, and the figure how many may fit. */
#include "diagnose/changes.h"

static char *label(const struct change *change, const struct did *did) {
    return format_text("Let only %" PRIu64 " call%s of %s() run at a time, at %s.", change->actions.items->parts,
                       plural(change->actions.items->parts), did->names, did->places);
}

/* The calls had not reached their peaks, so the figure may be too high. */
static void limit(struct plan *plan, const struct remedy *remedy) {
    size_t first = plan->changes.count;
    if (is_applied(plan, "limit_calls")) return;
    for (uint64_t count = MAXIMUM(remedy->figure / 2, 1);; count = 1) {
        struct change *change = add_change(plan, remedy, "limit_calls", label);
        change->dose = (unsigned)(plan->changes.count - first - 1);
        change->price = format_text("The other calls wait their turn.");
        ACT(change, limit_calls, .stack = remedy->stack, .name = remedy->detail, .parts = count);
        if (count == 1) break;
    }
    fall_back_in_turn(plan, first);
}

REMEDY(limit_calls, .price = PRICE_TIME, .act = limit) {
    return format_text("Let no more than %" PRIu64 " into %s() at a time, with a %s, a queue or fewer workers.",
                       remedy->figure, (const char *)remedy->detail, remedy->figure == 1 ? "lock" : "semaphore");
}
