/* Much of the card is out of reach, and no known process holds it. */
#include "diagnose/platform.h"
#include "diagnose/rule.h"

static void blame_limit(struct report *report, const struct failure *failure, uint64_t beyond) {
    const char *limit = first_property(&failure->process->catalog, PROPERTY_CUDA_MPS_PINNED_DEVICE_MEM_LIMIT);
    bool is_mps = limit || failure->device->traits & DEVICE_UNDER_MPS, is_measured = failure->state->card.withheld;
    conclude(report, CAUSE_CAPPED, "%s %s this process to about %s of GPU %u, and it held %s.",
             is_mps ? "An MPS limit" : "A limit from outside", is_measured ? "keeps" : "probably keeps",
             SIZE(own_bytes(failure->ledger) + failure->ledger[ROW_FREE]), failure->device->index,
             SIZE(own_bytes(failure->ledger)));
    if (is_measured)
        add_evidence(report, "NVML shows %s free on the card that CUDA does not offer it.",
                     SIZE(failure->state->card.withheld));
    else
        add_evidence(report, "That is inferred: it runs under MPS, and no known process holds the other %s.",
                     SIZE(beyond));
    PROPOSE(report, raise_share, .saving = beyond);
}

static void blame_host(struct report *report, const struct failure *failure, uint64_t beyond) {
    conclude(report, CAUSE_HOST_MEMORY,
             "This GPU has unified memory, so it shares the host's RAM, and the host's own use took %s of it (%u%%). "
             "CUDA's allocations in this process held %s.",
             SIZE(beyond), percent_of(beyond, failure->device->total), SIZE(own_bytes(failure->ledger)));
    add_evidence(report, "That is inferred. It includes this job's CPU tensors, other programs and the file cache.");
    PROPOSE(report, less_unified_ram, .saving = beyond);
}

static void blame_nobody(struct report *report, const struct failure *failure, uint64_t beyond) {
    conclude(report, CAUSE_UNKNOWN,
             "%s of GPU %u (%u%%) is in use, but no known process holds it. This one is known to hold only %s.",
             SIZE(beyond), failure->device->index, percent_of(beyond, failure->device->total),
             SIZE(own_bytes(failure->ledger)));
    if (!can_see(&failure->process->catalog, SEES_SEGMENTS)) {
        add_evidence(report, "A snapshot sees only PyTorch's allocator. That may be another process, or NCCL or "
                             "another library in this one.");
        PROPOSE(report, record_job);
        return;
    }
    add_evidence(report, "It may be a process that a container hides, a limit on this one such as MPS sets, or memory "
                         "that the driver keeps.");
    PROPOSE(report, look_from_host);
    PROPOSE(report, another_card, .saving = beyond);
}

bool unseen_holder_rule(struct report *report, const struct failure *failure) {
    uint64_t beyond = out_of_reach(failure->state);
    if (!is_share(beyond, failure, 25) || !outweighs_own_faults(beyond, failure)) return false;
    if (failure->state->card.withheld > beyond / 2 ||
        (is_under_mps(failure->process, failure->device) && failure->device->card < 0))
        blame_limit(report, failure, beyond);
    else if (failure->device->traits & DEVICE_IS_UNIFIED)
        blame_host(report, failure, beyond);
    else
        blame_nobody(report, failure, beyond);
    clear_the_request(report, failure);
    return true;
}
