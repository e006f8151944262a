/* The code that nvcc registers at start-up, loaded into the driver on first use, and launches of it. */
#include <stdio.h>
#include <uthash.h>

#include "sim/runtime/runtime.h"

struct image {
    const void *code; /* first, because nvcc's handle for an image points at this */
    void *library;
};

/* A kernel or a device variable, by the address of its stand-in on the host. */
struct symbol {
    const void *host;
    struct image *image;
    const char *name;
    void *kernel;
    size_t bytes;
    char **addresses; /* a variable's, by device */
    UT_hash_handle hh;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct symbol *symbols;
static _Thread_local struct runtime_launch pending[8];
static _Thread_local size_t pending_count;

EXPORT struct image *__cudaRegisterFatBinary(const void *code) {
    replace_embedded_runtimes();
    struct image *image = NEW(struct image);
    image->code = code;
    return image;
}

/* Symbols can be looked up from now until exit, when other threads may still be launching, so images stay. */
EXPORT void __cudaRegisterFatBinaryEnd(UNUSED struct image *image) {}
EXPORT void __cudaUnregisterFatBinary(UNUSED struct image *image) {}
EXPORT void __cudaRegisterTexture(void) {}
EXPORT char __cudaInitModule(UNUSED struct image *image) { return 1; }

static struct symbol *find_or_add(const void *host) {
    struct symbol *symbol;
    HASH_FIND_PTR(symbols, &host, symbol);
    if (symbol) return symbol;
    symbol = NEW(struct symbol);
    symbol->host = host;
    HASH_ADD_PTR(symbols, host, symbol);
    return symbol;
}

static void add(struct image *image, const void *host, const char *name, size_t bytes) {
    pthread_mutex_lock(&lock);
    struct symbol *symbol = find_or_add(host);
    symbol->image = image;
    symbol->name = name;
    symbol->kernel = NULL;
    symbol->bytes = bytes;
    pthread_mutex_unlock(&lock);
}

EXPORT void __cudaRegisterFunction(struct image *image, const void *host, UNUSED char *on_device, const char *name) {
    add(image, host, name, 0);
}

EXPORT void __cudaRegisterVar(struct image *image, const void *host, UNUSED char *on_device, const char *name,
                              UNUSED int is_extern, size_t bytes) {
    add(image, host, name, bytes);
}

EXPORT void __cudaRegisterManagedVar(UNUSED struct image *image, void **host, UNUSED char *on_device,
                                     UNUSED const char *name, UNUSED int is_extern, size_t bytes) {
    *host = sim_allocate(bytes);
}

/* Any address that was never registered launches as a kernel too, so that plain C can launch without nvcc. */
static int load(struct symbol *symbol) {
    static struct image unregistered = {.code = "unregistered"};
    const struct driver *cu = &legacy_driver;
    struct image *image = symbol->image ? symbol->image : &unregistered;
    if (!image->library) TRY(cu->cuLibraryLoadData(&image->library, image->code, NULL, NULL, 0, NULL, NULL, 0));
    char made_up[32];
    if (!symbol->name) snprintf(made_up, sizeof made_up, "%p", symbol->host);
    return cu->cuLibraryGetKernel(&symbol->kernel, image->library, symbol->name ? symbol->name : made_up);
}

static int find_kernel(const void *host, void **kernel) {
    TRY(runtime_prepare(NEEDS_CONTEXT));
    pthread_mutex_lock(&lock);
    struct symbol *symbol = find_or_add(host);
    int status = symbol->kernel ? OK : load(symbol);
    *kernel = symbol->kernel;
    pthread_mutex_unlock(&lock);
    return status;
}

/* The kernel is loaded first, so that an injected failure lands on the driver call in the expression. */
#define RUN_KERNEL(table, name, expression) \
    void *kernel;                           \
    int found = find_kernel(host, &kernel); \
    if (found) return runtime_leave(found); \
    RUN_WITH(table, name, NEEDS_DRIVER, expression)

#define KERNEL_CALL(name, parameters, expression) \
    CALL(name, UNPACK parameters) { RUN_KERNEL(legacy_driver, #name, expression); }

#define LAUNCH_CALL(name, parameters, expression) \
    KERNEL_CALL(name, parameters, expression)     \
    CALL(name##_ptsz, UNPACK parameters) { RUN_KERNEL(per_thread_driver, #name, expression); }

#define LAUNCH \
    (const void *host, struct dimensions grid, struct dimensions block, void **arguments, size_t shared, void *stream)
#define SHAPE grid.x, grid.y, grid.z, block.x, block.y, block.z, (unsigned)shared

static int launch_with_attributes(const struct driver *cu, const struct runtime_launch *in, void *kernel,
                                  void **arguments) {
    if (!in) return INVALID_VALUE;
    struct driver_launch shape = {
        in->grid, in->block, (unsigned)in->shared_bytes, in->stream, in->attributes, in->attribute_count,
    };
    return cu->cuLaunchKernelEx(&shape, kernel, arguments, NULL);
}

static int describe_kernel(const struct driver *cu, struct function_attributes *out, void *kernel) {
    if (!out) return INVALID_VALUE;
    *out = (struct function_attributes){0};
    TRY(cu->cuFuncGetAttribute(&out->max_threads, FUNCTION_MAX_THREADS, kernel));
    TRY(cu->cuFuncGetAttribute(&out->registers, FUNCTION_REGISTERS, kernel));
    TRY(cu->cuFuncGetAttribute(&out->ptx_version, FUNCTION_PTX_VERSION, kernel));
    TRY(cu->cuFuncGetAttribute(&out->binary_version, FUNCTION_BINARY_VERSION, kernel));
    TRY(cu->cuFuncGetAttribute(&out->dynamic_shared_bytes, FUNCTION_DYNAMIC_SHARED, kernel));
    return cu->cuFuncGetAttribute(&out->carveout, FUNCTION_CARVEOUT, kernel);
}

/* Our kernel handle is the host address itself, so every launch takes the same path. */
EXPORT int __cudaGetKernel(const void **handle, const void *host) {
    *handle = host;
    return OK;
}

EXPORT unsigned __cudaPushCallConfiguration(struct dimensions grid, struct dimensions block, size_t shared,
                                            void *stream) {
    if (pending_count == COUNT(pending)) return (unsigned)runtime_leave(INVALID_CONFIGURATION);
    pending[pending_count++] =
        (struct runtime_launch){.grid = grid, .block = block, .shared_bytes = shared, .stream = stream};
    return OK;
}

EXPORT int __cudaPopCallConfiguration(struct dimensions *grid, struct dimensions *block, size_t *shared,
                                      void **stream) {
    if (!pending_count) return runtime_leave(INVALID_CONFIGURATION);
    const struct runtime_launch *top = &pending[--pending_count];
    *grid = top->grid;
    *block = top->block;
    *shared = top->shared_bytes;
    *stream = top->stream;
    return OK;
}

/* Before CUDA 9.2, <<<>>> became these three calls. */
CALL(cudaConfigureCall, struct dimensions grid, struct dimensions block, size_t shared, void *stream) {
    return (int)__cudaPushCallConfiguration(grid, block, shared, stream);
}

CALL(cudaSetupArgument, void) { return OK; }

int cudaLaunchKernel LAUNCH;

CALL(cudaLaunch, const void *host) {
    struct runtime_launch shape = {0};
    TRY(__cudaPopCallConfiguration(&shape.grid, &shape.block, &shape.shared_bytes, &shape.stream));
    return cudaLaunchKernel(host, shape.grid, shape.block, NULL, shape.shared_bytes, shape.stream);
}

/* A variable gets its memory on first use. */
static int find_variable(const struct driver *cu, const void *host, size_t end, char **address) {
    int device, status = INVALID_SYMBOL;
    TRY(client_device(&device));
    pthread_mutex_lock(&lock);
    struct symbol *symbol = find_or_add(host);
    if (symbol->bytes) {
        if (!symbol->addresses) symbol->addresses = sim_allocate(SIM_MAX_CARDS * sizeof(char *));
        status = symbol->addresses[device] ? OK : cu->cuMemAlloc(&symbol->addresses[device], symbol->bytes);
        *address = symbol->addresses[device];
        if (end > symbol->bytes) status = INVALID_VALUE;
    }
    pthread_mutex_unlock(&lock);
    return status;
}

/* Exactly one of `to` and `from` is given: the variable is the other end. */
static int copy_variable(const struct driver *cu, const void *host, char *to, const char *from, size_t bytes,
                         size_t offset, void *stream) {
    char *address;
    TRY(find_variable(cu, host, offset + bytes, &address));
    return cu->cuMemcpyAsync(to ? to : address + offset, from ? from : address + offset, bytes, stream);
}

static int get_library_kernel(const struct driver *cu, void **handle, void *library, const char *name) {
    TRY(cu->cuLibraryGetKernel(handle, library, name));
    pthread_mutex_lock(&lock);
    find_or_add(*handle)->kernel = *handle;
    pthread_mutex_unlock(&lock);
    return OK;
}

#define LIBRARY                                                                                                  \
    (void **library, const void *source, void *jit_options, void *jit_values, unsigned jit_count, void *options, \
     void *values, unsigned count)
#define LIBRARY_ARGUMENTS library, source, jit_options, jit_values, jit_count, options, values, count

/* clang-format off */
LAUNCH_CALL(cudaLaunchKernel, LAUNCH, cu->cuLaunchKernel(kernel, SHAPE, stream, arguments, NULL))
LAUNCH_CALL(__cudaLaunchKernel, LAUNCH, cu->cuLaunchKernel(kernel, SHAPE, stream, arguments, NULL))
LAUNCH_CALL(cudaLaunchCooperativeKernel, LAUNCH, cu->cuLaunchCooperativeKernel(kernel, SHAPE, stream, arguments))
LAUNCH_CALL(cudaLaunchKernelExC, (const struct runtime_launch *shape, const void *host, void **arguments),
            launch_with_attributes(cu, shape, kernel, arguments))
KERNEL_CALL(cudaFuncGetAttributes, (struct function_attributes *out, const void *host),
            describe_kernel(cu, out, kernel))
KERNEL_CALL(cudaFuncSetAttribute, (const void *host, int which, int in), cu->cuFuncSetAttribute(kernel, which, in))
KERNEL_CALL(cudaFuncSetCacheConfig, (const void *host, int preference), cu->cuFuncSetCacheConfig(kernel, preference))
KERNEL_CALL(cudaOccupancyMaxActiveBlocksPerMultiprocessor, (int *blocks, const void *host, int threads, size_t shared),
            cu->cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, kernel, threads, shared, 0))
KERNEL_CALL(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
            (int *blocks, const void *host, int threads, size_t shared, unsigned flags),
            cu->cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, kernel, threads, shared, flags))

CONTEXT_CALL(cudaGetSymbolAddress, (char **address, const void *host), find_variable(cu, host, 0, address))
TWIN_CALLS(cudaMemcpyToSymbol, _ptds, (const void *host, const char *from, size_t bytes, size_t offset),
           copy_variable(cu, host, NULL, from, bytes, offset, NULL))
TWIN_CALLS(cudaMemcpyFromSymbol, _ptds, (char *to, const void *host, size_t bytes, size_t offset),
           copy_variable(cu, host, to, NULL, bytes, offset, NULL))
STREAM_CALL(cudaMemcpyToSymbolAsync,
            (const void *host, const char *from, size_t bytes, size_t offset, UNUSED int direction, void *stream),
            copy_variable(cu, host, NULL, from, bytes, offset, stream))
STREAM_CALL(cudaMemcpyFromSymbolAsync,
            (char *to, const void *host, size_t bytes, size_t offset, UNUSED int direction, void *stream),
            copy_variable(cu, host, to, NULL, bytes, offset, stream))

DEVICE_CALL(cudaLibraryLoadData, LIBRARY, cu->cuLibraryLoadData(LIBRARY_ARGUMENTS))
DEVICE_CALL(cudaLibraryLoadFromFile, LIBRARY, cu->cuLibraryLoadFromFile(LIBRARY_ARGUMENTS))
DEVICE_CALL(cudaLibraryUnload, (void *library), cu->cuLibraryUnload(library))
DEVICE_CALL(cudaLibraryGetKernel, (void **handle, void *library, const char *name),
            get_library_kernel(cu, handle, library, name))
/* clang-format on */
