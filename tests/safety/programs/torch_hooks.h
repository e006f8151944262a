/* The calls that PyTorch makes to the recorder, for C programs that play its part. */
#ifndef VRAMTRACE_TESTS_SAFETY_TORCH_HOOKS_H
#define VRAMTRACE_TESTS_SAFETY_TORCH_HOOKS_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    int8_t type, index;
} torch_device;
#define FIRST_GPU ((torch_device){1, 0})

void report_block(uint64_t address, int64_t change, size_t allocated, size_t reserved,
                  torch_device) __asm__("_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");
void report_out_of_memory(int64_t size, size_t allocated, size_t reserved,
                          torch_device) __asm__("_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE");
size_t look_up_rounding(size_t size) __asm__(
    "_ZN3c1016CachingAllocator26AcceleratorAllocatorConfig24roundup_power2_divisionsEm");

#endif
