/* What the hooks in PyTorch's C++ share. */
#ifndef VRAMTRACE_RECORD_TORCH_ABI_H
#define VRAMTRACE_RECORD_TORCH_ABI_H

#include "record/core/loader.h"
#include "record/core/recorder.h"

/* c10::Device, as it travels in a register. */
typedef struct {
    int8_t type, index;
} torch_device;

enum { DEVICE_TYPE_CUDA = 1 };

static inline bool is_cuda(torch_device device) {
    return device.type == DEVICE_TYPE_CUDA && device.index >= 0 && device.index < TRACE_MAX_DEVICES;
}

/* Plus one, or zero if unknown. */
static inline uint64_t current_stream(torch_device device) {
    typedef struct {
        uint64_t device, id;
    } torch_stream;
    static void *_Atomic get_cache, *_Atomic unwrap_cache;
    torch_stream (*get)(int8_t) = find_next_once(&get_cache, "_ZN3c104cuda20getCurrentCUDAStreamEa");
    uintptr_t (*unwrap)(const torch_stream *) = find_next_once(&unwrap_cache, "_ZNK3c104cuda10CUDAStream6streamEv");
    if (!get || !unwrap) return 0;
    torch_stream stream = get(device.index);
    return unwrap(&stream) + 1;
}

static inline uint64_t take_request(uint64_t rounded) {
    uint64_t request = this_thread.request;
    this_thread.request = 0;
    return request <= rounded ? request : 0;
}

/* Every call is passed on, or torch.profiler would lose its memory events. */
#define NEXT(function, symbol)                \
    static HOT_DATA void *_Atomic next_cache; \
    __typeof__(function) *next = find_next_once(&next_cache, symbol)

#endif
