/* Code, and launches. Any image loads, and has every kernel that is asked of it. Loading is lazy: a kernel's cost
 * lands on its first launch in each context. */
#include <unistd.h>

#include "sim/driver/driver.h"
#include "sim/probe/probe.h"

enum { MOST_THREADS = 1024, THREADS_PER_MULTIPROCESSOR = 2048, BLOCKS_PER_MULTIPROCESSOR = 32, MULTIPROCESSORS = 108 };

/* A kernel's presence in one context. It goes with that context or with the kernel. */
struct loaded {
    struct object object;
    struct kernel *kernel;
    struct loaded *next;
};

struct kernel {
    struct object object;
    char *name;
    bool spares_values;
    int attributes[FUNCTION_ATTRIBUTE_COUNT];
    struct loaded *loaded;
    UT_hash_handle by_name;
};

/* A module belongs to a context. A library is the same thing without one. */
struct module {
    struct object object;
    struct kernel *kernels;
};

static void release_loaded(void *it) {
    struct loaded *loaded = it;
    LL_DELETE(loaded->kernel->loaded, loaded);
    device_give_back(loaded->object.owner->device, sim_settings()->kernel_bytes);
}

static int load(struct kernel *kernel, struct context *context) {
    for (const struct loaded *loaded = kernel->loaded; loaded; loaded = loaded->next)
        if (loaded->object.owner == context) return OK;
    if (!context->has_kernels) {
        TRY(take_unseen(context->device, sim_costs()->kernels_load));
        context->overhead += sim_costs()->kernels_load;
        context->has_kernels = true;
    }
    TRY(device_take(context->device, sim_settings()->kernel_bytes));
    struct loaded *loaded = object_create(sizeof *loaded, LOADED_KERNEL, context, release_loaded);
    loaded->kernel = kernel;
    LL_PREPEND(kernel->loaded, loaded);
    return OK;
}

static void release_kernel(void *it) {
    struct kernel *kernel = it;
    while (kernel->loaded) object_destroy(kernel->loaded);
    free(kernel->name);
}

static void release_module(void *it) {
    struct module *module = it;
    struct kernel *kernel = module->kernels;
    HASH_CLEAR(by_name, module->kernels);
    for (struct kernel *next; kernel; kernel = next) {
        next = kernel->by_name.next;
        object_destroy(kernel);
    }
}

static int create_module(const char *name, enum needs needs, void **handle, const void *image, bool is_path) {
    ENTER_AS(name, needs);
    if (!handle || !image) return INVALID_VALUE;
    if (is_path && access(image, R_OK) != 0) return FILE_NOT_FOUND;
    struct context *owner = needs == NEEDS_CONTEXT ? context_current() : NULL;
    *handle = ((struct object *)object_create(sizeof(struct module), MODULE, owner, release_module))->handle;
    return OK;
}

CALL(cuModuleLoad, void **module, const char *path) {
    return create_module(__func__, NEEDS_CONTEXT, module, path, true);
}
CALL(cuModuleLoadData, void **module, const void *image) {
    return create_module(__func__, NEEDS_CONTEXT, module, image, false);
}
CALL(cuModuleLoadFatBinary, void **module, const void *image) {
    return create_module(__func__, NEEDS_CONTEXT, module, image, false);
}

CALL(cuModuleLoadDataEx, void **module, const void *image, UNUSED unsigned count, UNUSED void *options,
     UNUSED void *values) {
    return create_module(__func__, NEEDS_CONTEXT, module, image, false);
}

#define LIBRARY_OPTIONS                                                                                 \
    UNUSED void *jit_options, UNUSED void *jit_values, UNUSED unsigned jit_count, UNUSED void *options, \
        UNUSED void *values, UNUSED unsigned count

CALL(cuLibraryLoadData, void **library, const void *image, LIBRARY_OPTIONS) {
    return create_module(__func__, NEEDS_HEALTH, library, image, false);
}

CALL(cuLibraryLoadFromFile, void **library, const char *path, LIBRARY_OPTIONS) {
    return create_module(__func__, NEEDS_HEALTH, library, path, true);
}

CALL(cuModuleUnload, void *module) {
    ENTER(NEEDS_INIT);
    return object_destroy_handle(module, MODULE);
}

CALL(cuLibraryUnload, void *library) {
    ENTER(NEEDS_INIT);
    return object_destroy_handle(library, MODULE);
}

CALL(cuModuleGetLoadingMode, int *mode) {
    ENTER(NEEDS_INIT);
    *mode = 2; /* lazy */
    return OK;
}

/* A card runs the newest build that it can. CUB refuses a version that it was not built for, such as an L4's 8.9. */
static int built_architecture(void) {
    static const int usual[] = {120, 100, 90, 86, 80, 75, 70, 60};
    int own = sim_settings()->major * 10 + sim_settings()->minor;
    for (size_t i = 0; i < COUNT(usual); i++)
        if (usual[i] <= own) return usual[i];
    return own;
}

static struct kernel *create_kernel(const char *name) {
    struct kernel *kernel = object_create(sizeof *kernel, KERNEL, NULL, release_kernel);
    kernel->name = memcpy(sim_allocate(strlen(name) + 1), name, strlen(name) + 1);
    int *attributes = kernel->attributes;
    attributes[FUNCTION_MAX_THREADS] = MOST_THREADS;
    attributes[FUNCTION_REGISTERS] = 32;
    attributes[FUNCTION_PTX_VERSION] = built_architecture();
    attributes[FUNCTION_BINARY_VERSION] = attributes[FUNCTION_PTX_VERSION];
    attributes[FUNCTION_DYNAMIC_SHARED] = 48 << 10;
    attributes[FUNCTION_CARVEOUT] = -1;
    return kernel;
}

static int get_kernel(const char *call, void **handle, void *from, const char *name) {
    ENTER_AS(call, NEEDS_HEALTH);
    struct module *module = object_find(from, MODULE);
    if (!module) return INVALID_HANDLE;
    if (!handle || !name) return INVALID_VALUE;
    struct kernel *kernel;
    HASH_FIND(by_name, module->kernels, name, strlen(name), kernel);
    if (!kernel) {
        kernel = create_kernel(name);
        HASH_ADD_KEYPTR(by_name, module->kernels, kernel->name, strlen(name), kernel);
    }
    *handle = kernel->object.handle;
    return OK;
}

CALL(cuModuleGetFunction, void **function, void *module, const char *name) {
    return get_kernel(__func__, function, module, name);
}
CALL(cuLibraryGetKernel, void **kernel, void *library, const char *name) {
    return get_kernel(__func__, kernel, library, name);
}

#define ENTER_KERNEL(kernel, handle)                     \
    ENTER(NEEDS_CONTEXT);                                \
    struct kernel *kernel = object_find(handle, KERNEL); \
    if (!kernel) return INVALID_HANDLE

CALL(cuKernelGetFunction, void **function, void *handle) {
    ENTER_KERNEL(kernel, handle);
    TRY(load(kernel, context_current()));
    *function = handle;
    return OK;
}

void kernel_spare_values(void *handle) {
    struct admission entry = driver_enter(NULL, NEEDS_INIT);
    struct kernel *kernel = entry.status ? NULL : object_find(handle, KERNEL);
    if (kernel) kernel->spares_values = true;
    driver_leave(&entry);
}

CALL(cuFuncGetAttribute, int *value, int attribute, void *handle) {
    ENTER_KERNEL(kernel, handle);
    if (!value || attribute < 0 || attribute >= FUNCTION_ATTRIBUTE_COUNT) return INVALID_VALUE;
    *value = kernel->attributes[attribute];
    return OK;
}

CALL(cuKernelGetAttribute, int *value, int attribute, void *handle, int device) {
    ENTER(NEEDS_INIT);
    TRY(device_check(device));
    const struct kernel *kernel = object_find(handle, KERNEL);
    if (!kernel) return INVALID_HANDLE;
    if (!value || attribute < 0 || attribute >= FUNCTION_ATTRIBUTE_COUNT) return INVALID_VALUE;
    *value = kernel->attributes[attribute];
    return OK;
}

CALL(cuFuncSetAttribute, void *handle, int attribute, int value) {
    ENTER_KERNEL(kernel, handle);
    if (attribute < FUNCTION_DYNAMIC_SHARED || attribute >= FUNCTION_ATTRIBUTE_COUNT) return INVALID_VALUE;
    kernel->attributes[attribute] = value;
    return OK;
}

CALL(cuFuncSetCacheConfig, void *handle, UNUSED int preference) {
    ENTER_KERNEL(kernel, handle);
    return OK;
}

CALL(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, int *blocks, void *handle, int threads,
     UNUSED size_t shared_bytes, UNUSED unsigned flags) {
    ENTER_KERNEL(kernel, handle);
    if (!blocks || threads < 1) return INVALID_VALUE;
    *blocks = (int)smaller(THREADS_PER_MULTIPROCESSOR / threads, BLOCKS_PER_MULTIPROCESSOR);
    return OK;
}

CALL(cuOccupancyMaxActiveBlocksPerMultiprocessor, int *blocks, void *handle, int threads, size_t shared_bytes) {
    TRY(sim_injected(__func__));
    return cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, handle, threads, shared_bytes, 0);
}

CALL(cuOccupancyMaxPotentialBlockSize, int *blocks, int *threads, void *handle, UNUSED void *shared_for_threads,
     UNUSED size_t shared_bytes, int most_threads) {
    ENTER_KERNEL(kernel, handle);
    *threads = most_threads > 0 && most_threads < MOST_THREADS ? most_threads : MOST_THREADS;
    *blocks = MULTIPROCESSORS * (int)smaller(THREADS_PER_MULTIPROCESSOR / *threads, BLOCKS_PER_MULTIPROCESSOR);
    return OK;
}

/* Shapes are not checked: an empty grid here is often the result of a count that read back as zero. */
static int launch(const char *name, void *handle, void *on) {
    ENTER_AS(name, NEEDS_CONTEXT);
    struct kernel *kernel = object_find(handle, KERNEL);
    if (!kernel) return INVALID_HANDLE;
    struct stream *stream;
    TRY(stream_submit(on, &stream));
    TRY(load(kernel, stream->object.owner));
    if (vramtrace_probe_launch) vramtrace_probe_launch();
    if (stream->capture)
        graph_add_kernel(stream->capture->graph);
    else if (!kernel->spares_values)
        contents_kernel_ran(stream->object.owner->device);
    return OK;
}

#define LAUNCH_SHAPE                                                                                    \
    UNUSED unsigned gx, UNUSED unsigned gy, UNUSED unsigned gz, UNUSED unsigned bx, UNUSED unsigned by, \
        UNUSED unsigned bz, UNUSED unsigned shared_bytes

STREAM_CALL(cuLaunchKernel, (void *kernel, LAUNCH_SHAPE, void *stream, UNUSED void **arguments, UNUSED void **extra),
            (kernel, gx, gy, gz, bx, by, bz, shared_bytes, stream, arguments, extra)) {
    return launch(__func__, kernel, stream);
}

STREAM_CALL(cuLaunchCooperativeKernel, (void *kernel, LAUNCH_SHAPE, void *stream, UNUSED void **arguments),
            (kernel, gx, gy, gz, bx, by, bz, shared_bytes, stream, arguments)) {
    return launch(__func__, kernel, stream);
}

CALL(cuLaunchKernelEx, const struct driver_launch *shape, void *kernel, UNUSED void **arguments, UNUSED void **extra) {
    return shape ? launch(__func__, kernel, shape->stream) : INVALID_VALUE;
}

CALL(cuLaunchKernelEx_ptsz, const struct driver_launch *shape, void *kernel, UNUSED void **arguments,
     UNUSED void **extra) {
    return shape ? launch(__func__, kernel, shape->stream ? shape->stream : PER_THREAD_STREAM) : INVALID_VALUE;
}

/* The descriptor is opaque and only kernels read it. */
CALL(cuTensorMapEncodeTiled, void *map) {
    ENTER(NEEDS_INIT);
    if (!map) return INVALID_VALUE;
    memset(map, 0, 128);
    return OK;
}
