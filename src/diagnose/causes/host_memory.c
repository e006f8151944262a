/* Pinned host memory ran out. The card has no part in it. */
#include "diagnose/rule.h"
#include "sites/code_kinds.h"

/* That thread has no line of the user's. */
static bool is_loader_thread(const struct site *site) {
    return strcmp(path_in_torch(site->at.file), "utils/data/_utils/pin_memory.py") == 0;
}

bool host_memory_rule(struct report *report, const struct failure *failure) {
    if (!(failure->incident->flags & MEMORY_ON_HOST)) return false;
    const struct card_state *pinned = &failure->process->pinned;
    uint64_t held = SUM_OF(pinned, bytes);
    bool request_dominates = failure->request > held;
    if (request_dominates) blame(report, failure->process, failure->incident->stack, failure->request);
    const struct site_usage *top = BLAME_BY(report, failure->process, pinned, bytes);

    if (request_dominates || !top) {
        conclude(report, CAUSE_HOST_MEMORY, "The host could not pin %s. This is RAM, not GPU memory.",
                 request_phrase(failure).text);
        add_evidence(report, "The process had already pinned %s.", SIZE(held));
        PROPOSE(report, pin_less, AT(failure->incident->stack), .saving = failure->request);
    } else if (is_loader_thread(top->site)) {
        conclude(report, CAUSE_HOST_MEMORY,
                 "This is RAM, not GPU memory: the process had pinned %s, %s for a DataLoader's batches, in %" PRIu64
                 " buffer%s.",
                 SIZE(held), part_phrase(top->bytes, held).text, top->count, plural(top->count));
        clear_the_request(report, failure);
        PROPOSE(report, prefetch_less, .saving = top->bytes);
    } else {
        conclude(report, CAUSE_HOST_MEMORY,
                 "This is RAM, not GPU memory: the process had pinned %s, %s at %s in %" PRIu64 " buffer%s.",
                 SIZE(held), part_phrase(top->bytes, held).text, SITE(top->site), top->count, plural(top->count));
        clear_the_request(report, failure);
        PROPOSE(report, fewer_pinned_buffers, AT(top->stack), .saving = top->bytes);
    }
    if (first_property(&failure->process->catalog, PROPERTY_TORCH))
        add_evidence(report,
                     "PyTorch rounds each pinned buffer up to a power of two, and keeps it for reuse when freed.");
    PROPOSE(report, more_lockable_ram);
    return true;
}
