/* Enough is free, in pieces. A segment goes back to CUDA only when every block in it is free. */
#include "diagnose/rule.h"

static bool enough_is_free(const struct failure *failure) {
    const struct snapshot *snapshot = failure->snapshot;
    return snapshot->cached_free > SUM_OF(snapshot, idle) &&
           snapshot->cached_free + failure->ledger[ROW_FREE] >= failure->needed;
}

static void advise_setting(struct report *report, const struct failure *failure) {
    const struct trial *best = best_trial(&failure->replays);
    if (!best) return;
    char *outcome = describe_trial(&failure->replays, best), *doubts = describe_doubts(&failure->replays, best);
    if (*best->settings)
        advise(report, "Set PYTORCH_CUDA_ALLOC_CONF=%s before the job starts.", best->settings);
    else
        advise(report, "Remove the allocator settings, %s.", recorded_settings(&failure->process->catalog));
    struct advice *advice = &LAST(report->advice);
    append_text(&advice->text, " Replayed with %s reserved, %s.", SIZE(best->peak_reserved), outcome);
    if (doubts) append_text(&advice->text, " That is approximate: %s.", doubts);
    advice->setting = format_text("%s", best->settings);
    advice->replay = "fits";
    free(outcome);
    free(doubts);
}

static bool blame_pins(struct report *report, const struct failure *failure) {
    const struct snapshot *snapshot = failure->snapshot;
    const struct holding *top = BLAME_BY(report, failure->process, snapshot, pinned_free);
    if (!top) return false;
    conclude(report, "fragmentation", "%s is free in PyTorch's cache, but in pieces: tensors from %s pin %s.",
             SIZE(snapshot->cached_free), SITE(top->site),
             part_phrase(top->pinned_free, SUM_OF(snapshot, pinned_free)).text);
    if (!(failure->incident->flags & MEMORY_FROM_BLOCKS))
        add_evidence(report, "The request (%s) was not PyTorch's, and a partly used segment cannot go back to CUDA.",
                     request_phrase(failure).text);
    else if (snapshot->largest_free < failure->request)
        add_evidence(report, "The request was for %s, and the largest piece is %s.", request_phrase(failure).text,
                     SIZE(snapshot->largest_free));
    else
        add_evidence(report,
                     "The request (%s) could not use the piece of %s: that belongs to another stream or pool, or "
                     "max_split_size_mb protects it.",
                     request_phrase(failure).text, SIZE(snapshot->largest_free));
    advise_setting(report, failure);
    const struct site *opener = place_of(failure->process, snapshot->roomiest->stack)->site;
    if (opener != top->site)
        advise(report, "%s what %s keeps before the large temporary buffers of %s, or move it to the CPU.",
               report->advice.count ? "Or allocate" : "Allocate", SITE(top->site), opener->name);
    else
        advise(report, "Give the tensors of %s fewer distinct sizes, so that freed pieces can be used again.",
               SITE(top->site));
    return true;
}

bool severe_fragmentation_rule(struct report *report, const struct failure *failure) {
    uint64_t pieces = failure->snapshot->cached_free;
    if (!best_trial(&failure->replays)) pieces -= SUM_OF(failure->snapshot, private_free);
    return enough_is_free(failure) && is_share(pieces, failure, 25) && blame_pins(report, failure);
}

/* On a card that is nearly full of tensors, joining the pieces may only move the failure to the next line. */
bool fragmentation_rule(struct report *report, const struct failure *failure) {
    const struct whatif *replays = &failure->replays;
    bool is_mendable = best_trial(replays) != NULL, is_decided = replays->trials.count && replays->reach == REACH_STEP;
    bool is_much = is_share(failure->snapshot->cached_free, failure, 15) && (is_mendable || !replays->trials.count);
    return enough_is_free(failure) && (is_decided ? is_mendable : is_much) && blame_pins(report, failure);
}
