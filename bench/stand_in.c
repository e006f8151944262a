/* Built as libc10_cuda.so, the name by which the recorder knows PyTorch's allocator. */
#include "stand_in.h"

#include <stdlib.h>

int cudaMalloc(void **pointer, size_t size);

void report_usage(void *address, int64_t change, uint64_t allocated, uint64_t reserved, torch_device device) {
    (void)address, (void)change, (void)allocated, (void)reserved, (void)device;
}

void report_failure(uint64_t size, uint64_t allocated, uint64_t reserved, torch_device device) {
    (void)size, (void)allocated, (void)reserved, (void)device;
}

char *take_segment(uint64_t size) {
    void *segment;
    if (cudaMalloc(&segment, size)) abort();
    return segment;
}
