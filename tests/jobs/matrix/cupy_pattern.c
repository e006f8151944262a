/* How CuPy takes memory: its own static runtime finds the driver's calls through cuGetProcAddress, and its pool asks
 * three times before it gives up. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static int (*resolve)(const char *, void *, int, uint64_t, int *);
static int (*allocate)(uint64_t *, size_t);

static int (*find(const char *name))() {
    int (*function)();
    resolve(name, &function, 13000, 0, &(int){0});
    return function;
}

void start(void) {
    void *context;
    resolve = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetProcAddress_v2");
    find("cuInit")(0);
    find("cuDevicePrimaryCtxRetain")(&context, 0);
    find("cuCtxSetCurrent")(context);
    allocate = find("cuMemAlloc");
}

bool new_buffer(size_t bytes) {
    for (int attempt = 0; attempt < 3; attempt++)
        if (allocate(&(uint64_t){0}, (bytes + 511) / 512 * 512) == 0) return true;
    return false;
}
