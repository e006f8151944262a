/* Takes memory through driver functions that the runtime looks up for it, and says whose code they are. */
#define _GNU_SOURCE
#include "job.h"

#include <cuda.h>
#include <dlfcn.h>
#include <string.h>

#define DRIVER(name) ((__typeof__(&name))driver_function(#name))

typedef CUresult allocate_function(CUdeviceptr *, size_t);

static void *noting_owner(const char *figure, void *function) {
    Dl_info info;
    FIGURE(figure, "\"%s\"", dladdr(function, &info) ? basename(info.dli_fname) : "none");
    return function;
}

static void use(const char *route, CUdeviceptr memory) {
    MUST(cudaMemset((void *)memory, 7, 1));
    printf("%s reads %d\n", route, first_byte((void *)memory));
}

static void take_linear(void) {
    CUdeviceptr memory;
    allocate_function *allocate = noting_owner("owner.by_version", driver_function("cuMemAlloc"));
    HOLDS("by_version", 2 * MIB, allocate(&memory, 2 * MIB));
    use("by version", memory);

    void *found = NULL;
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    MUST(cudaGetDriverEntryPoint("cuMemAlloc", &found, cudaEnableDefault, NULL));
    allocate = noting_owner("owner.unversioned", found);
    HOLDS("unversioned", 4 * MIB, allocate(&memory, 4 * MIB));
    use("unversioned", memory);
}

static void take_per_thread(void) {
    CUdeviceptr memory;
    void *found = NULL;
    MUST(cudaGetDriverEntryPointByVersion("cuMemAllocAsync", &found, 12000, cudaEnablePerThreadDefaultStream, NULL));
    CUresult (*allocate)(CUdeviceptr *, size_t, CUstream) = noting_owner("owner.per_thread", found);
    HOLDS("per_thread", 6 * MIB, allocate(&memory, 6 * MIB, NULL));
    MUST(cudaDeviceSynchronize());
    use("per thread", memory);
}

static void take_virtual(void) {
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE}};
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle handle;
    CUdeviceptr memory;
    noting_owner("owner.virtual", driver_function("cuMemCreate"));
    HOLDS("virtual", 32 * MIB, DRIVER(cuMemCreate)(&handle, 32 * MIB, &properties, 0));
    MUST(DRIVER(cuMemAddressReserve)(&memory, 32 * MIB, 0, 0, 0));
    MUST(DRIVER(cuMemMap)(memory, 32 * MIB, 0, handle, 0));
    MUST(DRIVER(cuMemSetAccess)(memory, 32 * MIB, &access, 1));
    use("virtual", memory);
}

int main(void) {
    MUST(cudaSetDevice(0));
    take_linear();
    take_per_thread();
    take_virtual();
    return 0;
}
