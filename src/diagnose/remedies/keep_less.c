/* Lets go of what the job keeps. */
#include "diagnose/remedies/letting_go.h"

/* The same remedy, for the largest holder that keeps its memory in one of these ways. Its detail is NULL if none does.
 */
static struct remedy for_holder(const struct plan *plan, const struct remedy *remedy, enum hold first, enum hold last) {
    struct remedy found = *remedy;
    FOR_EACH (holder, plan->report->holders.groups)
        if (!found.detail && holder->how >= first && holder->how <= last && could_matter(plan->report, holder) &&
            !(holder->flags & HOLDER_IS_LIBRARYS) && (holder->count > 1 || first == HOLD_GRAPH))
            found.detail = holder;
    return found;
}

static void detach_largest(struct plan *plan, const struct remedy *remedy) {
    struct remedy found = for_holder(plan, remedy, HOLD_GRAPH, HOLD_GRAPH);
    if (found.detail) detach_stored(plan, &found);
}

static void move_largest(struct plan *plan, const struct remedy *remedy) {
    struct remedy found = for_holder(plan, remedy, HOLD_REFERENCE, HOLD_GRAPH);
    if (found.detail) move_to_host(plan, &found);
}

REMEDY(free_allocations, .price = PRICE_NONE) {
    return format_text("Free what %s allocates once it has been used. That gives back %s.", TARGET(remedy),
                       SIZE(remedy->saving));
}

REMEDY(detach, .price = PRICE_NONE) {
    return format_text(
        "Detach what you keep from each step (.item(), .detach()), be it the result of %s, a loss or a hidden "
        "state, and drop retain_graph=True. A kept result keeps its graph: %s so far. If it is detached "
        "already, move it off the card (.cpu()) or drop it.",
        TARGET(remedy), SIZE(remedy->saving));
}

REMEDY(move_results, .price = PRICE_RESOURCES) {
    return format_text("Keep the results of %s off the card (.cpu(), .item()), or drop them. That frees %s.",
                       TARGET(remedy), SIZE(remedy->saving));
}

REMEDY(keep_plain_values, .price = PRICE_NONE) {
    return format_text(
        "Keep only plain values from each step (.item(), .detach().cpu()), be it the result of %s, a loss or a "
        "hidden state: a kept result also keeps its graph. That frees %s.",
        TARGET(remedy), SIZE(remedy->saving));
}

REMEDY(drop_unused_graphs, .price = PRICE_NONE, .act = detach_largest) {
    return format_text(
        "Keep only plain values from each step (.item(), .detach().cpu()): a result that is kept keeps its "
        "whole graph. If these steps are meant to share one backward pass, call it sooner.");
}

REMEDY(find_what_is_kept, .price = PRICE_NONE) {
    return format_text(
        "Find what the loop around %s keeps from each step, and detach it, move it off the card (.cpu(), "
        ".item()) or drop it.",
        TARGET(remedy));
}

REMEDY(hold_less_at_once, .price = PRICE_TIME, .act = move_largest) {
    return format_text("Keep less of what %s makes on the card at once: free it sooner, or hold it in host memory and "
                       "copy parts as they are needed. It holds %s.",
                       TARGET(remedy), SIZE(remedy->saving));
}

REMEDY(take_less_outside, .price = PRICE_NONE) {
    return format_text("Make %s take less, or free it before PyTorch needs the card. That gives back up to %s.",
                       TARGET(remedy), SIZE(remedy->saving));
}

/* detail: the struct holder_total that collects them. */
REMEDY(collect_less, .price = PRICE_RESOURCES, .act = move_to_host) {
    return format_text(
        "Keep only the outputs that you need in %s, at %s: turn off a switch such as output_hidden_states, "
        "or move each to the CPU. That frees up to %s.",
        ((const struct holder_total *)remedy->detail)->name, TARGET(remedy), SIZE(remedy->saving));
}
