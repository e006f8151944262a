/* A CUDA graph replays into the addresses that it captured, so PyTorch keeps its temporaries' memory for it alone. */
#include "diagnose/rule.h"

bool graph_pools_rule(struct report *report, const struct failure *failure) {
    uint64_t kept = SUM_OF(failure->state, private_free);
    if (!is_share(kept, failure, 25) || kept < failure->short_by || kept < failure->state->cached_free / 2)
        return false;
    const struct site_usage *top = BLAME_BY(report, failure->process, failure->state, private_free);
    conclude(report, CAUSE_IDLE_CACHE,
             "The private pools of CUDA graphs or MemPools keep %s that no tensor holds and nothing else may use, %s "
             "for %s.",
             SIZE(kept), part_phrase(top->private_free, kept).text,
             model_call_phrase(failure->process, top->stack).text);
    clear_the_request(report, failure);
    if (place_of(failure->process, top->stack)->is_compiled) {
        PROPOSE(report, compile_without_graphs, AT(top->stack), .saving = kept);
    } else {
        PROPOSE(report, share_graph_pool, AT(top->stack), .saving = kept);
        PROPOSE(report, fewer_graphs, AT(top->stack), .saving = kept);
    }
    report->growth_per_step = 0;
    PUSH(report->non_fixes, format_text("torch.cuda.empty_cache(), which leaves a live pool's memory where it is."));
    return true;
}
