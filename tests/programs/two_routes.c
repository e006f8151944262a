/* One call that allocates as XLA does: an argument, and then by another route the result. */
#include "job.h"

static __attribute__((noinline)) CUdeviceptr copy_argument(void) {
    CUdeviceptr address;
    OK(cuMemAlloc(&address, 4));
    return address;
}

int fill(size_t size) {
    CUdeviceptr scalar = copy_argument(), result;
    CUresult status = cuMemAlloc(&result, size);
    OK(cuMemFree(scalar));
    return (int)status;
}
