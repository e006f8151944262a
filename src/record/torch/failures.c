/* Learns that PyTorch's allocator has given up: from its hook, or else from its next question to CUDA. */
#include "record/cuda/failures.h"
#include "base/rounding.h"
#include "base/size.h"
#include "record/core/start.h"
#include "record/core/watcher.h"
#include "record/cuda/driver.h"
#include "record/python/torch_library.h"
#include "record/stacks/shape.h"
#include "record/stacks/stacks.h"
#include "record/torch/abi.h"
#include "record/torch/description.h"

enum { FAILURE_HOOK_SINCE = 113 };

static void on_out_of_memory(uint64_t size, torch_device device) {
    if (!is_cuda(device) || !start_recording()) return;
    int saved_errno = errno;
    record_torch_settings();
    record_failure((struct failure_record){.device = (uint64_t)device.index + 1,
                                           .size = size,
                                           .flags = MEMORY_FROM_BLOCKS | MEMORY_BY_TORCH,
                                           .stream = current_stream(device),
                                           .requested = take_request(size),
                                           .shape = take_shape(),
                                           .instance = capture_python_place().instance},
                   NULL, NULL);
    errno = saved_errno;
}

static void record_torch_failure(uint64_t size, int device) {
    on_out_of_memory(size, (torch_device){DEVICE_TYPE_CUDA, (int8_t)device});
}

/* Having given up, the allocator asks CUDA what is free and NVML who holds the rest, and only then calls its hook. On
 * MIG slices and Jetson it never gets that far, as it asserts that NVML answered. Later releases do not, and
 * they also ask what is free between two attempts. */
static bool record_pending_request(int device) {
    enum { FIRST_NOT_KNOWN_TO_ASSERT = 212 };
    if (!this_thread.request || !is_torch_before(FIRST_NOT_KNOWN_TO_ASSERT)) return false;
    record_torch_failure(rounded_block(this_thread.request, this_thread.divisions), device);
    this_thread.gave_up = true;
    return true;
}

#define OUT_OF_MEMORY_HOOK(function, symbol)                                                   \
    EXPORT void function(uint64_t, uint64_t, uint64_t, torch_device) __asm__(symbol);          \
    void function(uint64_t size, uint64_t allocated, uint64_t reserved, torch_device device) { \
        NEXT(function, symbol);                                                                \
        if (!this_thread.gave_up) on_out_of_memory(size, device);                              \
        this_thread.gave_up = false;                                                           \
        if (next) next(size, allocated, reserved, device);                                     \
    }

OUT_OF_MEMORY_HOOK(out_of_memory_since_2_0, "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE")
OUT_OF_MEMORY_HOOK(out_of_memory_in_1_13, "_ZN3c1027reportOutOfMemoryToProfilerElllNS_6DeviceE")

/* After a refusal the allocator either tries again, or gives up and asks what is free, for its message. Only the
 * segment's size is known, so the request is taken to be the largest that gets such a segment. */
void on_get_info(struct call *call) {
    if (call->outer) {
        forward(call);
        return;
    }
    uint64_t segment = take_refused_segment();
    bool is_allocators =
        forward(call) && (segment || this_thread.request) && find_torch() && is_torch_allocator(call->caller);
    if (segment && is_torch_before(FAILURE_HOOK_SINCE))
        record_torch_failure(segment == 2 * MIB ? MIB : segment, current_device());
    else if (is_allocators && !record_pending_request(current_device()) && segment)
        watch_ending(); /* in case its hook never comes */
}
