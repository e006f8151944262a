/* Enough is free, in pieces. A segment goes back to CUDA only when every block in it is free. */
#include "diagnose/rule.h"

static bool enough_is_free(const struct failure *failure) {
    const struct snapshot *snapshot = failure->snapshot;
    return snapshot->cached_free > SUM_OF(snapshot, idle) &&
           snapshot->cached_free + failure->ledger[ROW_FREE] >= failure->needed;
}

static void advise_setting(struct report *report, const struct failure *failure) {
    int version = torch_version(&failure->process->catalog);
    char *setting = NULL;
    if (uses_expandable_segments(failure->snapshot)) return;
    if (version >= 201 || !version)
        setting = format_text("expandable_segments:True");
    else if (version >= 110)
        setting = format_text("max_split_size_mb:128");
    if (!setting) return;
    advise(report, "Set PYTORCH_CUDA_ALLOC_CONF=%s before the job starts.", setting);
    LAST(report->advice).setting = setting;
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
    return enough_is_free(failure) && is_share(failure->snapshot->cached_free, failure, 25) &&
           blame_pins(report, failure);
}

/* On a card that is nearly full of tensors, joining the pieces would only move the failure to the next line. */
bool fragmentation_rule(struct report *report, const struct failure *failure) {
    uint64_t wanted = failure->ledger[ROW_TENSORS] + failure->ledger[ROW_OUTSIDE] + failure->request, earlier_peak = 0;
    for (size_t i = 0; i + 1 < failure->device->steps.count; i++)
        RAISE(earlier_peak, failure->device->steps.items[i].peak);
    const struct step_estimate *step = &failure->snapshot->step_estimate;
    bool step_is_too_large =
        excess(step->needed, step->held) > failure->snapshot->cached_free + failure->ledger[ROW_FREE];
    bool fitted_before = earlier_peak >= wanted && !step_is_too_large;
    bool is_much = is_share(failure->snapshot->cached_free, failure, 15) && !step_is_too_large;
    return enough_is_free(failure) && (fitted_before || is_much) && blame_pins(report, failure);
}
