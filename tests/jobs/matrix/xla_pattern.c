/* How JAX and TensorFlow take memory: driver calls found with dlsym on a handle, and an arena that they carve up.
 * It is built under each one's file name, and reads that one's variables. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static void *driver;
static size_t arena, used;

#define DRIVER(name, ...) ((int (*)())dlsym(driver, name))(__VA_ARGS__)

static bool is_set(const char *name, const char *value) { return getenv(name) && strcmp(getenv(name), value) == 0; }

static bool is_async(void) {
    return is_set("XLA_PYTHON_CLIENT_ALLOCATOR", "cuda_async") || is_set("TF_GPU_ALLOCATOR", "cuda_malloc_async");
}

static bool take(size_t bytes) {
    return DRIVER(is_async() ? "cuMemAllocAsync" : "cuMemAlloc_v2", &(uint64_t){0}, bytes, NULL) == 0;
}

void start(int percent) {
    void *context;
    size_t free_bytes, total;
    driver = dlopen("libcuda.so.1", RTLD_NOW);
    DRIVER("cuInit", 0);
    DRIVER("cuDevicePrimaryCtxRetain", &context, 0);
    DRIVER("cuCtxSetCurrent", context);
    DRIVER("cuMemGetInfo_v2", &free_bytes, &total);
    if (is_set("XLA_PYTHON_CLIENT_ALLOCATOR", "platform") || is_async() ||
        is_set("XLA_PYTHON_CLIENT_PREALLOCATE", "false"))
        return;
    for (arena = total / 100 * percent; !take(arena);) arena = arena / 10 * 9;
}

bool new_buffer(size_t bytes) {
    if (!arena) return take(bytes);
    used += bytes;
    return used <= arena;
}
