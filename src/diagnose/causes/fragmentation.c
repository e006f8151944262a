/* Enough is free, in pieces. A segment goes back to CUDA only when every block in it is free. */
#include "diagnose/rule.h"

static bool enough_is_free(const struct failure *failure) {
    const struct card_state *state = failure->state;
    return state->cached_free > SUM_OF(state, idle) &&
           state->cached_free + failure->ledger[ROW_FREE] >= failure->needed;
}

static bool blame_pins(struct report *report, const struct failure *failure) {
    const struct card_state *state = failure->state;
    const struct site_usage *top = BLAME_BY(report, failure->process, state, pinned_free);
    if (!top) return false;
    conclude(report, CAUSE_FRAGMENTATION, "%s is free in PyTorch's cache, but in pieces: tensors from %s pin %s.",
             SIZE(state->cached_free), SITE(top->site), part_phrase(top->pinned_free, SUM_OF(state, pinned_free)).text);
    if (!(failure->incident->flags & MEMORY_FROM_BLOCKS))
        add_evidence(report, "The request (%s) was not PyTorch's, and a partly used segment cannot go back to CUDA.",
                     request_phrase(failure).text);
    else if (state->largest_free < failure->request)
        add_evidence(report, "The request was for %s, and the largest piece is %s.", request_phrase(failure).text,
                     SIZE(state->largest_free));
    else
        add_evidence(report,
                     "The request (%s) could not use the piece of %s: that belongs to another stream or pool, or "
                     "max_split_size_mb protects it.",
                     request_phrase(failure).text, SIZE(state->largest_free));
    const struct variant *best = best_variant(&failure->replays);
    if (best) PROPOSE(report, allocator_settings, .saving = state->cached_free, .replayed = best);
    const struct site *opener = place_of(failure->process, state->roomiest->stack)->site;
    if (opener != top->site)
        PROPOSE(report, allocate_first, AT(top->stack), .saving = top->pinned_free, .detail = opener);
    else
        PROPOSE(report, fewer_sizes, AT(top->stack), .saving = top->pinned_free);
    return true;
}

/* Where the job would only get some steps further, and has no end in sight, it is the growth that matters. Nor does a
 * setting help a model that cannot fit. */
static bool is_only_a_reprieve(const struct report *report, const struct failure *failure) {
    enum { A_FEW_STEPS = 3 };
    const struct variant *best = best_variant(&failure->replays);
    return will_model_overflow(report, failure) ||
           (best && best->is_growing && failure->state->is_model_step &&
            (best->more_steps <= A_FEW_STEPS || is_share(leaked_bytes(failure), failure, 10)));
}

bool severe_fragmentation_rule(struct report *report, const struct failure *failure) {
    if (is_only_a_reprieve(report, failure)) return false;
    uint64_t pieces = failure->state->cached_free;
    if (!best_variant(&failure->replays)) pieces -= SUM_OF(failure->state, private_free);
    return enough_is_free(failure) && is_share(pieces, failure, 25) && blame_pins(report, failure);
}

/* On a card that is nearly full of tensors, joining the pieces may only move the failure to the next line. */
bool fragmentation_rule(struct report *report, const struct failure *failure) {
    const struct whatif *replays = &failure->replays;
    if (is_only_a_reprieve(report, failure)) return false;
    bool is_mendable = best_variant(replays) != NULL,
         is_decided = replays->variants.count && replays->reach == REACH_STEP;
    bool is_much = is_share(failure->state->cached_free, failure, 15) && (is_mendable || !replays->variants.count);
    return enough_is_free(failure) && (is_decided ? is_mendable : is_much) && blame_pins(report, failure);
}
