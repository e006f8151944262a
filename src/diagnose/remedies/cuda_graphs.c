/* Shrinks the private pools of CUDA graphs. */
#include "diagnose/changes.h"

REMEDY(compile_without_graphs, .price = PRICE_TIME) {
    return format_text("Compile without CUDA graphs (mode=\"default\" or \"max-autotune-no-cudagraphs\"), or pad the "
                       "inputs to fewer shapes, as each is captured anew.");
}

static char *label(const struct change *change, const struct did *did) {
    (void)change;
    return format_text("Capture the graphs at %s into one shared pool.", did->places);
}

static void share_pool(struct plan *plan, const struct remedy *remedy) {
    static const char *const calls[] = {"torch.cuda.graph", "torch.cuda.graphs.graph", NULL};
    if (is_applied(plan, "graph_pool")) return;
    struct change *change = add_change(plan, remedy, "graph_pool", label);
    change->price = format_text("The graphs must never run at the same time, and what one gives must be used or copied "
                                "before another is replayed.");
    ACT(change, set_argument, .name = "pool", .value = "torch.cuda.graph_pool_handle()", .calls = calls,
        .is_shared = true);
}

REMEDY(share_graph_pool, .price = PRICE_NONE, .act = share_pool) {
    return format_text("Let graphs that never run at the same time share one pool, and capture the largest first: "
                       "torch.cuda.graph(graph, pool=first.pool()).");
}

REMEDY(fewer_graphs, .price = PRICE_TIME) {
    return format_text("Or capture fewer or smaller shapes, and delete graphs that are no longer replayed.");
}
