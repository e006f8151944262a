/* PyTorch before 1.6 shows only its segments, each charged to the line that first needed it. What is in them now is
 * unknown, but for PyTorch's own total. */
#include "diagnose/rule.h"

static bool blame_pieces(struct report *report, const struct failure *failure) {
    const struct card_state *state = failure->state;
    if (!is_share(state->cached_free, failure, 15) || state->cached_free + failure->ledger[ROW_FREE] < failure->needed)
        return false;
    const struct site_usage *top = BLAME_BY(report, failure->process, state, bytes);
    if (!top) return false;
    conclude(report, CAUSE_FRAGMENTATION, "%s is free in PyTorch's cache, but in pieces, and none could serve %s.",
             SIZE(state->cached_free), request_phrase(failure).text);
    add_evidence(report, "%s first needed the most segments, %s. Which tensors pin them now is unknown.",
                 SITE(top->site), SIZE(top->bytes));
    PROPOSE(report, empty_cache_between, AT(top->stack), .saving = state->cached_free);
    return true;
}

static bool blame_new_segments(struct report *report, const struct failure *failure) {
    if (!blame_growth(report, failure)) return false;
    const struct blame *first = &report->sites.items[0];
    conclude(report, CAUSE_GROWTH, "Memory keeps growing: %s has needed one new segment after another, %s in all.",
             SITE(first->site), SIZE(first->bytes));
    add_evidence(report, "Kept tensors settle in freed segments too, so the line that keeps them may be another.");
    PROPOSE(report, find_what_is_kept, AT(first->stack), .saving = first->bytes);
    return true;
}

static bool blame_tensors(struct report *report, const struct failure *failure) {
    const struct site_usage *top = blame_working_set(report, failure);
    if (!top) return false;
    uint64_t bytes = failure->ledger[ROW_TENSORS];
    if (failure->state->is_counted)
        conclude(report, CAUSE_WORKING_SET,
                 "Live tensors fill the card, %s of them. %s first needed the most segments, %s.", SIZE(bytes),
                 SITE(top->site), SIZE(top->bytes));
    else
        conclude(report, CAUSE_UNKNOWN,
                 "PyTorch's segments fill the card, %s of them, and how much is free inside them is unknown. If its "
                 "own message shows much more cached than was requested, this is fragmentation. %s first needed the "
                 "most segments, %s.",
                 SIZE(bytes), SITE(top->site), SIZE(top->bytes));
    return true;
}

bool segments_only_rule(struct report *report, const struct failure *failure) {
    if (can_see(&failure->process->catalog, SEES_BLOCKS)) return false;
    return blame_pieces(report, failure) || blame_new_segments(report, failure) ||
           large_request_rule(report, failure) || blame_tensors(report, failure);
}
