/* This process holds the memory outside PyTorch, whose own figures do not show it. */
#include "diagnose/causes/arena.h"
#include "diagnose/rule.h"

bool outside_allocator_rule(struct report *report, const struct failure *failure) {
    uint64_t outside = failure->state->by_category[CATEGORY_OUTSIDE];
    bool has_torch = failure->device->has_blocks || failure->incident->flags & MEMORY_BY_TORCH;
    if (!has_torch || !is_share(outside, failure, 25) || outside < failure->short_by) return false;
    if (outside < failure->ledger[ROW_TENSORS] && outside < leaked_bytes(failure)) return false;

    const struct site_usage *top = BLAME_BY(report, failure->process, failure->state, by_category[CATEGORY_OUTSIDE]);
    const struct place *place = place_of(failure->process, top->stack);
    conclude(report, CAUSE_OUTSIDE_ALLOCATOR,
             "This process holds %s outside PyTorch, %s from %s in %" PRIu64 " allocation%s.", SIZE(outside),
             part_phrase(top->by_category[CATEGORY_OUTSIDE], outside).text, SITE(top->site), top->count,
             plural(top->count));
    add_evidence(report, "PyTorch's own figures leave that out: its tensors held %s.",
                 SIZE(failure->ledger[ROW_TENSORS]));
    FOR_EACH (growing, failure->growth.sites)
        if (growing->history->site == top->site)
            add_evidence(report, "It grows by %s every step, so it is probably never freed.",
                         SIZE((uint64_t)growing->per_turn));
    clear_the_request(report, failure);
    uint64_t held = top->by_category[CATEGORY_OUTSIDE];
    if (place->library && strstr(place->library, "nccl"))
        PROPOSE(report, fewer_communicators, .saving = held);
    else if (framework_at(place))
        PROPOSE(report, shrink_arena, .saving = held, .detail = framework_at(place));
    PROPOSE(report, take_less_outside, AT(top->stack), .saving = held);
    return true;
}
