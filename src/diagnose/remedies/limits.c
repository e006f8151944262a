/* Lifts a limit on what the process may have of the card. */
#include "diagnose/changes.h"

static char *label(const struct change *change, const struct did *did) {
    (void)change;
    return format_text("Remove the job's limit on its share of the card, at %s.", did->places);
}

static void lift_limit(struct plan *plan, const struct remedy *remedy) {
    static const char *const calls[] = {"set_per_process_memory_fraction", NULL};
    struct change *change = add_change(plan, remedy, "lift_limit", label);
    change->price = format_text("Other jobs on the card get less.");
    ACT(change, remove_call, .calls = calls);
}

REMEDY(raise_fraction, .price = PRICE_RESOURCES, .act = lift_limit) {
    const struct failure *failure = remedy->failure;
    uint64_t needed = failure->ledger[ROW_TENSORS] + failure->ledger[ROW_CACHED] + failure->needed;
    double least_fraction = (double)needed / (double)failure->device->total;
    return format_text("Remove %s, or raise it: this request alone needs a fraction above %.2f.",
                       strstr(recorded_settings(&remedy->run->subject->catalog), "per_process_memory_fraction")
                           ? "per_process_memory_fraction from the allocator settings"
                           : "the call to torch.cuda.set_per_process_memory_fraction()",
                       (double)(uint64_t)(least_fraction * 100 + 1) / 100);
}

REMEDY(raise_share, .price = PRICE_RESOURCES) {
    const char *limit = first_property(&remedy->run->subject->catalog, PROPERTY_CUDA_MPS_PINNED_DEVICE_MEM_LIMIT);
    if (limit)
        return format_text("Raise or unset CUDA_MPS_PINNED_DEVICE_MEM_LIMIT, which is %s. A scheduler that set it, as "
                           "Kubernetes does for a "
                           "shared GPU, must be asked for a larger share.",
                           limit);
    return format_text("Ask for a larger share of the card. The limit is set %s.",
                       remedy->failure->device->traits & DEVICE_UNDER_MPS
                           ? "in MPS's control daemon (get_device_pinned_mem_limit), or by the scheduler"
                           : "by MPS or a shared-GPU quota");
}

REMEDY(look_for_limit, .price = PRICE_NONE) {
    return format_text(
        "Check for a process that briefly took the card, and for a limit that CUDA does not report as used "
        "memory: MPS, a shared-GPU quota, or the address space (ulimit -v).");
}
