/* Pinned host memory ran out. The card has no part in it. */
#include "diagnose/rule.h"
#include "model/code_kinds.h"

/* That thread has no line of the user's. */
static bool is_loader_thread(const struct site *site) {
    return strcmp(path_in_torch(site->at.file), "utils/data/_utils/pin_memory.py") == 0;
}

bool host_memory_rule(struct report *report, const struct failure *failure) {
    if (!(failure->incident->flags & MEMORY_ON_HOST)) return false;
    const struct snapshot *pinned = &failure->process->pinned;
    uint64_t held = SUM_OF(pinned, bytes);
    bool request_dominates = failure->request > held;
    if (request_dominates) blame(report, failure->process, failure->incident->stack, failure->request);
    const struct holding *top = BLAME_BY(report, failure->process, pinned, bytes);

    if (request_dominates || !top) {
        conclude(report, "host_memory", "The host could not pin %s. This is RAM, not GPU memory.",
                 request_phrase(failure).text);
        add_evidence(report, "The process had already pinned %s.", SIZE(held));
        advise(report, "Pin less at once at %s: use ordinary memory there, or copy through a small pinned buffer.",
               SITE(failure->place->site));
    } else if (is_loader_thread(top->site)) {
        conclude(report, "host_memory",
                 "This is RAM, not GPU memory: the process had pinned %s, %s for a DataLoader's batches, in %" PRIu64
                 " buffer%s.",
                 SIZE(held), part_phrase(top->bytes, held).text, top->count, plural(top->count));
        clear_the_request(report, failure);
        advise(report, "Lower the DataLoader's num_workers or prefetch_factor, or set pin_memory=False. A batch that "
                       "your loop keeps stays pinned too, so keep a .clone() instead.");
    } else {
        conclude(report, "host_memory",
                 "This is RAM, not GPU memory: the process had pinned %s, %s at %s in %" PRIu64 " buffer%s.",
                 SIZE(held), part_phrase(top->bytes, held).text, SITE(top->site), top->count, plural(top->count));
        clear_the_request(report, failure);
        advise(report,
               "Keep fewer pinned buffers from %s. For a DataLoader, lower num_workers or prefetch_factor, or set "
               "pin_memory=False.",
               SITE(top->site));
    }
    if (first_property(&failure->process->catalog, "torch"))
        add_evidence(report,
                     "PyTorch rounds each pinned buffer up to a power of two, and keeps it for reuse when freed.");
    advise(report,
           "Give the job more RAM, and check its locked-memory limit (ulimit -l, or Docker's --ulimit memlock).");
    return true;
}
