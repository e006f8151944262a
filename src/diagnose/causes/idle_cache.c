/* Another library failed while a cache held the room. PyTorch empties its cache only for its own requests. */
#include "diagnose/rule.h"

bool idle_cache_rule(struct report *report, const struct failure *failure) {
    if (failure->incident->flags & MEMORY_FROM_BLOCKS) return false;
    uint64_t cached = SUM_OF(failure->state, idle), pooled = failure->state->pool_idle, idle = cached + pooled;
    if (!is_share(idle, failure, 5) || idle < failure->short_by) return false;

    conclude(report, CAUSE_IDLE_CACHE, "%s held %s that nothing was using, so %s failed (%s).",
             cached >= pooled ? "PyTorch's cache" : "A CUDA memory pool", SIZE(idle),
             call_phrase(failure->incident->call).text, request_phrase(failure).text);
    const struct site_usage *top = BLAME_BY(report, failure->process, failure->state, idle);
    if (top)
        add_evidence(report, "%s was first taken for %s.",
                     top->idle == cached ? "That memory" : part_phrase(top->idle, cached).text, SITE(top->site));
    if (failure->short_by) add_evidence(report, "The card was %s short.", SIZE(failure->short_by));
    if (!top) blame(report, failure->process, failure->incident->stack, failure->request);
    unsigned streams = top ? count_idle_streams(failure->state) : 0;
    if (streams) PROPOSE(report, reuse_streams, AT(top->stack), .saving = cached, .figure = streams);
    if (cached >= pooled || failure->device->has_blocks)
        PROPOSE(report, empty_cache, AT(failure->incident->stack), .saving = idle);
    else
        PROPOSE(report, trim_pool, AT(failure->incident->stack), .saving = idle);
    PROPOSE(report, allocate_before_cache, AT(failure->incident->stack));
    return true;
}
