/* What else may make room. A report leaves these out, as only a trial can tell whether they do. */
#include "diagnose/room.h"

#include <math.h>

static bool is_engines_failure(const struct report *report) {
    const struct run *run = &report->run;
    return report->refuser || (run->incident && is_engine(place_of(run->subject, run->incident->stack)->framework));
}

/* No activation is alive there, so cutting samples short would cost results and gain nothing. */
static bool fails_in_optimizer(const struct run *run) {
    enum category kind = run->incident ? place_of(run->subject, run->incident->stack)->category : CATEGORY_OTHER;
    return kind == CATEGORY_OPTIMIZER || kind == CATEGORY_OPTIMIZER_TEMPORARIES;
}

void propose_for_room(struct plan *plan) {
    const struct report *report = plan->report;
    if (is_engines_failure(report)) return; /* its memory does not come from the job's own code */
    const struct card_state *state = state_of(plan);
    const struct run *whole = plan->facts.with_room;
    uint32_t failed = report->run.incident ? report->run.incident->stack : 0;
    if (whole && !whole->subject->backward_nodes && SUM_OF(state, graph_bytes) > state->ledger[ROW_TENSORS] / 10)
        PROPOSE(plan, no_grad, AT(activation_stack(plan)));
    bool advises_pool = report->cause == CAUSE_IDLE_CACHE;
    if (!advises_pool && SUM_OF(state, private_free) > report->run.device->total / 4)
        PROPOSE(plan, share_graph_pool, AT(failed));
    size_t first = plan->remedies.count;
    if (report->cause == CAUSE_FRAGMENTATION || plan->facts.wanted ||
        (is_short_of_room(plan) && state->ledger[ROW_CACHED] > report->requested && overflow_of(plan, 0) < 1.12))
        PROPOSE(plan, allocator_settings, AT(failed));
    PROPOSE(plan, load_on_host, AT(failed));
    if (is_short_of_room(plan)) {
        PROPOSE(plan, fused_attention, AT(failed));
        if (state->by_category[CATEGORY_BUCKETS] > report->run.device->total / 50)
            PROPOSE(plan, gradients_in_buckets, AT(failed));
        if (plan->facts.wanted || needed_state(plan)->by_category[CATEGORY_OPTIMIZER_TEMPORARIES])
            PROPOSE(plan, foreach_off, AT(failed));
        if (report->requested >= report->run.device->total / 8)
            PROPOSE(plan, slice_product, AT(failed), .saving = report->requested);
        PROPOSE(plan, smaller_batch, AT(failed));
        PROPOSE(plan, loss_in_chunks, AT(failed));
        PROPOSE(plan, checkpointing, AT(activation_stack(plan)));
        PROPOSE(plan, offload, AT(activation_stack(plan)));
        PROPOSE(plan, precision, AT(activation_stack(plan)));
        if (plan->facts.long_samples.holds && !*plan->facts.applied) PROPOSE(plan, length_limit, AT(failed));
        if (!fails_in_optimizer(&report->run)) PROPOSE(plan, shorter_input, AT(failed));
        PROPOSE(plan, narrower_weights, AT(failed));
        PROPOSE(plan, sharding, AT(failed));
        /* Before it has state, another optimizer would fail alike. What gets the job to its step goes first. */
        if (state->by_category[CATEGORY_OPTIMIZER] || fails_in_optimizer(&report->run) || isinf(overflow_of(plan, 0)))
            PROPOSE(plan, lighter_optimizer, AT(failed));
        PROPOSE(plan, fewer_parameters, AT(failed));
        if (!fails_in_optimizer(&report->run)) PROPOSE(plan, shorter_sequence, AT(failed));
    }
    for (size_t at = first; at < plan->remedies.count; at++) plan->remedies.items[at].is_for_room = true;
}
