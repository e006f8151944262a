/* PyTorch's caching allocator. It calls these under its per-device lock, so they never wait for the GIL. */
#include "record/cuda/card.h"
#include "record/python/torch_library.h"
#include "record/stacks/stacks.h"
#include "record/torch/abi.h"

#include <errno.h>

static HOT_DATA _Atomic uint64_t last_reserved[TRACE_MAX_DEVICES];

static __attribute__((noinline)) void write_block(const struct block_record *block, uint64_t allocated,
                                                  uint64_t reserved) {
    int saved_errno = errno;
    if (trace_lock()) {
        trace_append(RECORD_BLOCK, block, sizeof *block);
        if (reserved != last_reserved[block->device]) {
            APPEND(RECORD_TOTALS, totals, block->device, allocated, reserved);
            last_reserved[block->device] = reserved;
        }
        trace_unlock();
    }
    errno = saved_errno;
}

/* For the first block in new memory. False if nothing is being recorded. */
static __attribute__((cold)) bool find_stream(torch_device device, uint64_t *stream) {
    int saved_errno = errno;
    bool is_recorded = record_device(device.index);
    if (is_recorded) {
        find_torch();
        this_thread.new_memory = false;
        *stream = current_stream(device);
    }
    errno = saved_errno;
    return is_recorded;
}

static inline void record_block(uint64_t address, uint64_t size, uint64_t allocated, uint64_t reserved,
                                torch_device device) {
    uint64_t request = take_request(size), stream = 0;
    if ((this_thread.new_memory || !is_recording()) && !find_stream(device, &stream)) return;
    struct block_origin origin = capture_block_origin(size);
    const struct block_record block = {.address = address,
                                       .size = size,
                                       .stack = origin.stack,
                                       .slack = request ? size - request + 1 : 0,
                                       .instance = origin.place.instance,
                                       .flags = is_in_graph(origin.place) ? BLOCK_IN_GRAPH : 0,
                                       .device = (uint8_t)device.index,
                                       .stream = stream,
                                       .shape = origin.shape};
    if (reserved == last_reserved[block.device] && is_quick_block(&block) && append_quickly(quick_block(&block)))
        return;
    struct block_record copy = block; /* so that the quick way keeps it in registers */
    write_block(&copy, allocated, reserved);
}

static __attribute__((noinline)) void write_free(uint64_t address, uint64_t size, uint64_t device) {
    int saved_errno = errno;
    RECORD(RECORD_BLOCK_FREE, block_free, address, size, device);
    errno = saved_errno;
}

HOT static void on_usage(void *address, int64_t change, uint64_t allocated, uint64_t reserved, torch_device device) {
    if (!is_cuda(device)) return;
    const struct block_free_record freed = {(uintptr_t)address, (uint64_t)-change, (uint8_t)device.index};
    if (change > 0)
        record_block((uintptr_t)address, (uint64_t)change, allocated, reserved, device);
    else if (!is_quick_free(&freed) || !append_quickly(quick_free(&freed)))
        write_free(freed.address, freed.size, freed.device);
}

#define USAGE_HOOK(function, symbol)                                                                           \
    HOT EXPORT void function(void *, int64_t, uint64_t, uint64_t, torch_device) __asm__(symbol);               \
    void function(void *address, int64_t change, uint64_t allocated, uint64_t reserved, torch_device device) { \
        NEXT(function, symbol);                                                                                \
        on_usage(address, change, allocated, reserved, device);                                                \
        if (next) next(address, change, allocated, reserved, device);                                          \
    }

/* The allocator looks up its rounding with the exact size that it was asked for, unless that is under 512. */
#define REQUEST_HOOK(function, symbol)                  \
    HOT EXPORT size_t function(size_t) __asm__(symbol); \
    size_t function(size_t size) {                      \
        NEXT(function, symbol);                         \
        size_t divisions = next ? next(size) : 0;       \
        this_thread.request = size;                     \
        this_thread.divisions = (uint8_t)divisions;     \
        this_thread.gave_up = false;                    \
        return divisions;                               \
    }

USAGE_HOOK(usage_since_2_0, "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE")
USAGE_HOOK(usage_since_1_10, "_ZN3c1027reportMemoryUsageToProfilerEPvlllNS_6DeviceE")
REQUEST_HOOK(request_since_2_10, "_ZN3c1016CachingAllocator26AcceleratorAllocatorConfig24roundup_power2_divisionsEm")
REQUEST_HOOK(request_since_2_3, "_ZN3c104cuda20CUDACachingAllocator19CUDAAllocatorConfig24roundup_power2_divisionsEm")

/* Before 1.10 the pointer is the allocator's Block: an int device, the stream, and later the size, the pool and the
 * address. Its layout changes with the C++ library, so the address is found as the word two after the size. */
#define OLD_USAGE "_ZN3c1027reportMemoryUsageToProfilerEPvlNS_6DeviceE"
EXPORT void usage_until_1_9(void *, int64_t, torch_device) __asm__(OLD_USAGE);
void usage_until_1_9(void *block, int64_t change, torch_device device) {
    enum { LAST_SIZE_WORD = 10 };
    NEXT(usage_until_1_9, OLD_USAGE);
    const uint64_t *word = block;
    uint64_t size = (uint64_t)(change < 0 ? -change : change);
    for (int i = 2; is_cuda(device) && i <= LAST_SIZE_WORD; i++) {
        if (word[i] != size) continue;
        on_usage((void *)word[i + 2], change, 0, 0, device);
        break;
    }
    if (next) next(block, change, device);
}
