/* A CUDA graph replays into the addresses that it captured, so PyTorch keeps its temporaries' memory for it alone. */
#include "diagnose/rule.h"

bool graph_pools_rule(struct report *report, const struct failure *failure) {
    uint64_t kept = SUM_OF(failure->snapshot, private_free);
    if (!is_share(kept, failure, 25) || kept < failure->short_by || best_trial(&failure->replays)) return false;
    const struct holding *top = BLAME_BY(report, failure->process, failure->snapshot, private_free);
    conclude(report, "idle_cache",
             "The private pools of CUDA graphs or MemPools keep %s that no tensor holds and nothing else may use. %s "
             "took %s.",
             SIZE(kept), model_call_phrase(failure->process, top->stack).text,
             part_phrase(top->private_free, kept).text);
    clear_the_request(report, failure);
    if (place_of(failure->process, top->stack)->is_compiled) {
        advise(report, "Compile without CUDA graphs (mode=\"default\" or \"max-autotune-no-cudagraphs\"), or pad the "
                       "inputs to fewer shapes, as each is captured anew.");
    } else {
        advise(report, "Let graphs that never run at the same time share one pool, and capture the largest first: "
                       "torch.cuda.graph(graph, pool=first.pool()).");
        advise(report, "Or capture fewer or smaller shapes, and delete graphs that are no longer replayed.");
    }
    PUSH(report->non_fixes, format_text("torch.cuda.empty_cache(), which leaves a live pool's memory where it is."));
    return true;
}
