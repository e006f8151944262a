/* What else takes room, and whether the hint in PyTorch's own message would help. */
#include "diagnose/rule.h"

static void name_other_holders(struct report *report, const struct failure *failure) {
    const uint64_t *ledger = failure->ledger;
    if (strcmp(report->cause, "other_process") != 0 && is_share(ledger[ROW_OTHER_PROCESSES], failure, 5))
        advise(report, "Other processes hold %s of this card, which a card to yourself would add.",
               SIZE(ledger[ROW_OTHER_PROCESSES]));
    if (strcmp(report->cause, "outside_allocator") != 0 && failure->device->has_blocks &&
        is_share(ledger[ROW_OUTSIDE], failure, 10))
        advise(report, "This process also holds %s outside PyTorch.", SIZE(ledger[ROW_OUTSIDE]));
    if (!equals_any(report->cause, TEXTS("growth", "unused_graph", "outside_allocator")) &&
        is_share(leaked_bytes(failure), failure, 5))
        advise(report, "Memory also grows by %s every step, most at %s.", SIZE((uint64_t)failure->growth.per_step),
               SITE(failure->growth.sites.items[0].history->site));
}

static void weigh_the_hint(struct report *report, const struct failure *failure) {
    if (!(failure->incident->flags & MEMORY_FROM_BLOCKS) ||
        equals_any(report->cause, TEXTS("fragmentation", "unknown", "capped")))
        return;
    if (uses_expandable_segments(failure->snapshot) || torch_version(&failure->process->catalog) < 111) return;
    PUSH(report->non_fixes, format_text("%s, which PyTorch's message suggests. The cache has just %s in pieces.",
                                        torch_version(&failure->process->catalog) >= 203 ? "expandable_segments:True"
                                                                                         : "max_split_size_mb",
                                        SIZE(failure->snapshot->cached_free)));
}

void add_lesser_advice(struct report *report, const struct failure *failure) {
    char *ignored = find_ignored_setting(failure->process, failure->device);
    if (ignored) PUSH(report->evidence, ignored);
    if (!equals_any(report->cause, TEXTS("large_request", "workspace", "unknown"))) name_other_holders(report, failure);
    weigh_the_hint(report, failure);
}
