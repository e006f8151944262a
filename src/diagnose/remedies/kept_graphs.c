/* Stops a backward pass from keeping or building a graph. */
#include "diagnose/changes.h"

static const char *const backward_calls[] = {"backward", "torch.autograd.grad", "manual_backward", NULL};

static char *label(const struct change *change, const struct did *did) {
    return format_text("Pass %s=False at %s.", change->actions.items->name, did->places);
}

static void stop_creating(struct plan *plan, const struct remedy *remedy) {
    struct change *change = add_change(plan, remedy, "create_graph", label);
    change->price = format_text("That gradient can then not be differentiated again.");
    ACT(change, turn_off, .name = "create_graph", .calls = backward_calls, .stack = remedy->stack,
        .value = "retain_graph", .drops_graph = true);
}

/* detail: the struct holder_total that keeps them, or NULL. */
REMEDY(no_create_graph, .price = PRICE_NONE, .act = stop_creating) {
    const struct holder_total *holder = remedy->detail;
    return format_text(
        "Pass create_graph=False to the autograd.grad() or backward() %s%s, unless that is to be "
        "differentiated again. To go through one graph many times, retain_graph=True is enough. That frees %s.",
        holder ? "whose result goes into " : "whose gradient is kept", holder ? holder->name : "",
        SIZE(remedy->saving));
}

REMEDY(no_create_graph_if_unused, .price = PRICE_NONE, .condition = "the gradient is not differentiated again") {
    return format_text("If that gradient is not differentiated again, as in evaluation, pass create_graph=False. That "
                       "frees %s.",
                       SIZE(remedy->saving));
}

/* What is read again, as by the next step, is better detached. */
static void stop_retaining(struct plan *plan, const struct remedy *remedy) {
    const struct holder_total *holder = remedy->detail;
    if (!(holder->flags & HOLDER_IS_FINISHED)) return;
    struct change *change = add_change(plan, remedy, "retain_graph", label);
    ACT(change, turn_off, .name = "retain_graph", .calls = backward_calls, .stack = remedy->stack);
}

/* detail: the struct holder_total that keeps the graph. */
REMEDY(no_retain_graph, .price = PRICE_NONE, .act = stop_retaining) {
    return format_text(
        "Drop retain_graph=True from each step's last backward pass, so that it frees its graph. If "
        "PyTorch then objects to a second pass, detach what the next step reuses, such as %s. That frees "
        "up to %s.",
        ((const struct holder_total *)remedy->detail)->name, SIZE(remedy->saving));
}
