#include "diagnose/platform.h"

#include "diagnose/rule.h"

bool is_under_mps(const struct process *process, const struct device *device) {
    return device->traits & DEVICE_UNDER_MPS ||
           first_property(&process->catalog, PROPERTY_CUDA_MPS_PINNED_DEVICE_MEM_LIMIT);
}

static void note_spill(struct report *report, const struct device *device) {
    uint64_t spilled = MAXIMUM(device->peak.spilled, shown_state(device)->spilled);
    bool is_wsl = device->traits & DEVICE_UNDER_WSL;
    if (spilled)
        add_evidence(report, "It held %s more than the card has. %s that in host RAM, which is many times slower.",
                     SIZE(spilled), is_wsl ? "WSL keeps" : "WSL and Windows keep");
    else if (is_wsl)
        add_note(report, "wsl", "This ran under WSL, where a full card spills into host RAM before it fails.");
}

void note_platform(struct report *report) {
    const struct run *run = &report->run;
    const struct device *device = run->device;
    if (!device) return;
    note_spill(report, device);
    if (device->traits & DEVICE_IS_MIG_SLICE)
        add_note(report, "mig",
                 "GPU %u is a MIG slice: its %s is all that the job can have, however much the whole card has free.",
                 device->index, SIZE(device->total));
    if (device->traits & DEVICE_IS_UNIFIED && report->cause != CAUSE_HOST_MEMORY)
        add_note(report, "unified",
                 "GPU %u has unified memory: it shares the host's RAM, so moving tensors to the CPU frees nothing.",
                 device->index);
    if (is_under_mps(run->subject, device) && report->cause != CAUSE_CAPPED)
        add_note(report, "mps", "This ran under MPS, which can limit a process to a part of the card.");
    if (device->traits & (DEVICE_IS_MIG_SLICE | DEVICE_IS_UNIFIED) && run->outcome == OUTCOME_FAILURE &&
        run->incident->flags & MEMORY_BY_TORCH)
        add_note(report, "nvml_assertion",
                 "On such a GPU, PyTorch may call running out of memory \"NVML_SUCCESS == r INTERNAL ASSERT FAILED\".");
}
