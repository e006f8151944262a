/* PyTorch before 1.6 shows only its segments, each charged to the line that first needed it. What is in them now is
 * unknown, but for PyTorch's own total. */
#include "diagnose/rule.h"

static bool blame_pieces(struct report *report, const struct failure *failure) {
    const struct snapshot *snapshot = failure->snapshot;
    if (!is_share(snapshot->cached_free, failure, 15) ||
        snapshot->cached_free + failure->ledger[ROW_FREE] < failure->needed)
        return false;
    const struct holding *top = BLAME_BY(report, failure->process, snapshot, bytes);
    if (!top) return false;
    conclude(report, "fragmentation", "%s is free in PyTorch's cache, but in pieces, and none could serve %s.",
             SIZE(snapshot->cached_free), request_phrase(failure).text);
    add_evidence(report, "%s first needed the most segments, %s. Which tensors pin them now is unknown.",
                 SITE(top->site), SIZE(top->bytes));
    advise(report,
           "Call torch.cuda.empty_cache() once large temporary buffers are freed, as perhaps those of %s, so "
           "that longer-lived tensors do not settle in their segments.",
           SITE(top->site));
    return true;
}

static bool blame_growth(struct report *report, const struct failure *failure) {
    if (!growth_rule(report, failure)) return false;
    const struct blame *first = &report->sites.items[0];
    free(report->summary);
    conclude(report, "growth", "Memory keeps growing: %s has needed one new segment after another, %s in all.",
             SITE(first->site), SIZE(first->bytes));
    FOR_EACH (advice, report->advice) free(advice->text);
    report->advice.count = 0;
    advise(report,
           "Find what the loop around %s keeps from each step, and detach it, move it off the card (.cpu(), "
           ".item()) or drop it.",
           SITE(first->site));
    add_evidence(report, "Kept tensors settle in freed segments too, so the line that keeps them may be another.");
    return true;
}

static bool blame_tensors(struct report *report, const struct failure *failure) {
    if (!working_set_rule(report, failure)) return false;
    const struct blame *first = &report->sites.items[0];
    uint64_t bytes = failure->ledger[ROW_TENSORS];
    free(report->summary);
    if (failure->snapshot->is_counted)
        conclude(report, "working_set", "Live tensors fill the card, %s of them.", SIZE(bytes));
    else
        conclude(report, "unknown",
                 "PyTorch's segments fill the card, %s of them, and how much is free inside them is unknown. If its "
                 "own message shows much more cached than was requested, this is fragmentation.",
                 SIZE(bytes));
    append_text(&report->summary, " %s first needed the most segments, %s.", SITE(first->site), SIZE(first->bytes));
    return true;
}

bool segments_only_rule(struct report *report, const struct failure *failure) {
    if (!has_only_segments(&failure->process->catalog)) return false;
    return blame_pieces(report, failure) || blame_growth(report, failure) || large_request_rule(report, failure) ||
           blame_tensors(report, failure);
}
