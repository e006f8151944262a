/* What long_job.c needs of PyTorch's allocator. The recorder interposes the two reports. */
#ifndef VRAMTRACE_BENCH_STAND_IN_H
#define VRAMTRACE_BENCH_STAND_IN_H

#include <stdint.h>

typedef struct {
    int8_t type, index;
} torch_device;

void report_usage(void *address, int64_t change, uint64_t allocated, uint64_t reserved,
                  torch_device) __asm__("_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");
void report_failure(uint64_t size, uint64_t allocated, uint64_t reserved,
                    torch_device) __asm__("_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE");

char *take_segment(uint64_t size);

#endif
