/* Taking, returning, describing and copying memory. */
#include "sim/runtime/runtime.h"

enum { LAST_COPY_DIRECTION = 4 };

/* The runtime accepts an empty request, which the driver would refuse. */
static int nothing(char **address) {
    if (!address) return INVALID_VALUE;
    *address = NULL;
    return OK;
}

static int allocate_rows(const struct driver *cu, char **address, size_t *pitch, size_t width, size_t rows) {
    if (width && rows) return cu->cuMemAllocPitch(address, pitch, width, rows, 4);
    if (pitch) *pitch = 0;
    return nothing(address);
}

static int allocate_3d(const struct driver *cu, struct pitched_pointer *out, struct extent extent) {
    if (!out) return INVALID_VALUE;
    *out = (struct pitched_pointer){.width = extent.width, .height = extent.height};
    return allocate_rows(cu, &out->address, &out->pitch, extent.width, times(extent.height, extent.depth));
}

/* A format that CUDA lacks comes out as 0, which the driver refuses. */
static struct array_shape shape_of(const struct channel_format *format, struct extent extent, unsigned flags) {
    static const int formats[][5] = {
        [CHANNEL_SIGNED] = {0, FORMAT_S8, FORMAT_S16, 0, FORMAT_S32},
        [CHANNEL_UNSIGNED] = {0, FORMAT_U8, FORMAT_U16, 0, FORMAT_U32},
        [CHANNEL_FLOAT] = {0, 0, FORMAT_HALF, 0, FORMAT_FLOAT},
    };
    struct array_shape shape = {extent.width, extent.height, extent.depth, 0, 0, flags};
    if (!format || (unsigned)format->kind > CHANNEL_FLOAT || (unsigned)format->x > 32) return shape;
    shape.format = formats[format->kind][format->x / 8];
    shape.channels = 1U + (format->y != 0) + (format->z != 0) + (format->w != 0);
    return shape;
}

static int create_array(const struct driver *cu, void **array, struct array_shape shape) {
    return cu->cuArray3DCreate(array, &shape);
}

static int create_mipmap(const struct driver *cu, void **array, struct array_shape shape, unsigned levels) {
    return cu->cuMipmappedArrayCreate(array, &shape, levels);
}

static int map_external_array(const struct driver *cu, void **array, void *memory,
                              const struct runtime_external_array *given) {
    if (!given) return INVALID_VALUE;
    struct external_array description = {.offset = given->offset,
                                         .shape = shape_of(&given->format, given->extent, given->flags),
                                         .levels = given->levels};
    return cu->cuExternalMemoryGetMappedMipmappedArray(array, memory, &description);
}

EXPORT struct channel_format cudaCreateChannelDesc(int x, int y, int z, int w, int kind) {
    return (struct channel_format){x, y, z, w, kind};
}

static int describe_pointer(const struct driver *cu, struct pointer_attributes *out, const char *address) {
    static const int asked[] = {POINTER_MEMORY_TYPE, POINTER_ORDINAL, POINTER_ON_DEVICE, POINTER_ON_HOST,
                                POINTER_IS_MANAGED};
    if (!out) return INVALID_VALUE;
    int managed = 0;
    void *answers[] = {&out->type, &out->device, &out->on_device, &out->on_host, &managed};
    TRY(cu->cuPointerGetAttributes(COUNT(asked), asked, answers, address));
    if (managed) out->type = RUNTIME_MEMORY_MANAGED;
    return OK;
}

static int copy_rows(const struct driver *cu, char *to, size_t to_pitch, char *from, size_t from_pitch, size_t width,
                     size_t height, void *stream) {
    struct copy_2d rows = {
        .from = {.memory_type = MEMORY_UNIFIED, .device = from, .pitch = from_pitch},
        .to = {.memory_type = MEMORY_UNIFIED, .device = to, .pitch = to_pitch},
        .width = width,
        .height = height,
    };
    return cu->cuMemcpy2DAsync(&rows, stream);
}

#define DIRECTED(direction, copy) ((direction) > LAST_COPY_DIRECTION ? INVALID_DIRECTION : (copy))

/* clang-format off */
CONTEXT_CALL(cudaMalloc, (char **out, size_t bytes), bytes ? cu->cuMemAlloc(out, bytes) : nothing(out))
CONTEXT_CALL(cudaMallocPitch, (char **out, size_t *pitch, size_t width, size_t height),
             allocate_rows(cu, out, pitch, width, height))
CONTEXT_CALL(cudaMalloc3D, (struct pitched_pointer *out, struct extent extent), allocate_3d(cu, out, extent))
CONTEXT_CALL(cudaMallocManaged, (char **out, size_t bytes, unsigned flags),
             bytes ? cu->cuMemAllocManaged(out, bytes, flags) : nothing(out))
CONTEXT_CALL(cudaFree, (char *address), address ? cu->cuMemFree(address) : OK)
CONTEXT_CALL(cudaMemGetInfo, (size_t *free_bytes, size_t *total), cu->cuMemGetInfo(free_bytes, total))
DEVICE_CALL(cudaPointerGetAttributes, (struct pointer_attributes *out, const char *address),
            describe_pointer(cu, out, address))

CONTEXT_CALL(cudaMallocHost, (char **out, size_t bytes), cu->cuMemHostAlloc(out, bytes, 0))
CONTEXT_CALL(cudaHostAlloc, (char **out, size_t bytes, unsigned flags), cu->cuMemHostAlloc(out, bytes, flags))
CONTEXT_CALL(cudaFreeHost, (char *address), address ? cu->cuMemFreeHost(address) : OK)
CONTEXT_CALL(cudaHostRegister, (char *at, size_t bytes, unsigned flags), cu->cuMemHostRegister(at, bytes, flags))
CONTEXT_CALL(cudaHostUnregister, (char *address), cu->cuMemHostUnregister(address))
CONTEXT_CALL(cudaHostGetDevicePointer, (char **out, char *address, unsigned flags),
             cu->cuMemHostGetDevicePointer(out, address, flags))

CONTEXT_CALL(cudaMallocArray,
             (void **array, const struct channel_format *format, size_t width, size_t height, unsigned flags),
             create_array(cu, array, shape_of(format, (struct extent){width, height, 0}, flags)))
CONTEXT_CALL(cudaMalloc3DArray,
             (void **array, const struct channel_format *format, struct extent extent, unsigned flags),
             create_array(cu, array, shape_of(format, extent, flags)))
CONTEXT_CALL(cudaMallocMipmappedArray,
             (void **array, const struct channel_format *format, struct extent extent, unsigned levels, unsigned flags),
             create_mipmap(cu, array, shape_of(format, extent, flags), levels))
CONTEXT_CALL(cudaFreeArray, (void *array), array ? cu->cuArrayDestroy(array) : OK)
CONTEXT_CALL(cudaFreeMipmappedArray, (void *array), array ? cu->cuMipmappedArrayDestroy(array) : OK)

STREAM_CALL(cudaMallocAsync, (char **out, size_t bytes, void *stream), cu->cuMemAllocAsync(out, bytes, stream))
STREAM_CALL(cudaMallocFromPoolAsync, (char **out, size_t bytes, void *pool, void *stream),
            cu->cuMemAllocFromPoolAsync(out, bytes, pool, stream))
STREAM_CALL(cudaFreeAsync, (char *address, void *stream), cu->cuMemFreeAsync(address, stream))
CONTEXT_CALL(cudaMemPoolCreate, (void **pool, const void *properties), cu->cuMemPoolCreate(pool, properties))
DEVICE_CALL(cudaMemPoolDestroy, (void *pool), cu->cuMemPoolDestroy(pool))
DEVICE_CALL(cudaMemPoolTrimTo, (void *pool, size_t keep), cu->cuMemPoolTrimTo(pool, keep))
DEVICE_CALL(cudaMemPoolSetAttribute, (void *pool, int which, void *in), cu->cuMemPoolSetAttribute(pool, which, in))
DEVICE_CALL(cudaMemPoolGetAttribute, (void *pool, int which, void *out), cu->cuMemPoolGetAttribute(pool, which, out))
DEVICE_CALL(cudaMemPoolSetAccess, (void *pool, void *access, size_t count), cu->cuMemPoolSetAccess(pool, access, count))
DEVICE_CALL(cudaDeviceGetDefaultMemPool, (void **pool, int device), cu->cuDeviceGetDefaultMemPool(pool, device))
DEVICE_CALL(cudaDeviceGetMemPool, (void **pool, int device), cu->cuDeviceGetMemPool(pool, device))
DEVICE_CALL(cudaDeviceSetMemPool, (int device, void *pool), cu->cuDeviceSetMemPool(device, pool))
DEVICE_CALL(cudaMemGetDefaultMemPool, (void **pool, void *where, int type),
            cu->cuMemGetDefaultMemPool(pool, where, type))
DEVICE_CALL(cudaMemGetMemPool, (void **pool, void *where, int type), cu->cuMemGetMemPool(pool, where, type))
DEVICE_CALL(cudaMemSetMemPool, (void *where, int type, void *pool), cu->cuMemSetMemPool(where, type, pool))
DEVICE_CALL(cudaMemPoolExportToShareableHandle, (void *out, void *pool, int type, unsigned flags),
            cu->cuMemPoolExportToShareableHandle(out, pool, type, flags))
CONTEXT_CALL(cudaMemPoolImportFromShareableHandle, (void **pool, void *in, int type, unsigned flags),
             cu->cuMemPoolImportFromShareableHandle(pool, in, type, flags))
DEVICE_CALL(cudaMemPoolExportPointer, (void *out, char *address), cu->cuMemPoolExportPointer(out, address))
CONTEXT_CALL(cudaMemPoolImportPointer, (char **out, void *pool, void *in), cu->cuMemPoolImportPointer(out, pool, in))

CONTEXT_CALL(cudaIpcGetMemHandle, (struct ipc_handle *out, char *address), cu->cuIpcGetMemHandle(out, address))
CONTEXT_CALL(cudaIpcOpenMemHandle, (char **out, struct ipc_handle in, unsigned flags),
             cu->cuIpcOpenMemHandle(out, in, flags))
CONTEXT_CALL(cudaIpcCloseMemHandle, (char *address), cu->cuIpcCloseMemHandle(address))
CONTEXT_CALL(cudaImportExternalMemory, (void **memory, const void *in), cu->cuImportExternalMemory(memory, in))
CONTEXT_CALL(cudaExternalMemoryGetMappedBuffer, (char **out, void *memory, const void *buffer),
             cu->cuExternalMemoryGetMappedBuffer(out, memory, buffer))
CONTEXT_CALL(cudaExternalMemoryGetMappedMipmappedArray,
             (void **array, void *memory, const struct runtime_external_array *given),
             map_external_array(cu, array, memory, given))
CONTEXT_CALL(cudaDestroyExternalMemory, (void *memory), cu->cuDestroyExternalMemory(memory))

TWIN_CALLS(cudaMemcpy, _ptds, (char *to, const char *from, size_t bytes, unsigned direction),
           DIRECTED(direction, cu->cuMemcpy(to, from, bytes)))
STREAM_CALL(cudaMemcpyAsync, (char *to, const char *from, size_t bytes, unsigned direction, void *stream),
            DIRECTED(direction, cu->cuMemcpyAsync(to, from, bytes, stream)))
CONTEXT_CALL(cudaMemcpyPeer, (char *to, UNUSED int to_device, const char *from, UNUSED int from_device, size_t bytes),
             cu->cuMemcpy(to, from, bytes))
CONTEXT_CALL(cudaMemcpyPeerAsync,
             (char *to, UNUSED int to_device, const char *from, UNUSED int from_device, size_t bytes, void *stream),
             cu->cuMemcpyAsync(to, from, bytes, stream))
TWIN_CALLS(cudaMemcpy2D, _ptds,
           (char *to, size_t to_pitch, char *from, size_t from_pitch, size_t width, size_t height, unsigned direction),
           DIRECTED(direction, copy_rows(cu, to, to_pitch, from, from_pitch, width, height, NULL)))
STREAM_CALL(cudaMemcpy2DAsync,
            (char *to, size_t to_pitch, char *from, size_t from_pitch, size_t width, size_t height, unsigned direction,
             void *stream),
            DIRECTED(direction, copy_rows(cu, to, to_pitch, from, from_pitch, width, height, stream)))
TWIN_CALLS(cudaMemset, _ptds, (char *to, int value, size_t bytes), cu->cuMemsetD8(to, (unsigned char)value, bytes))
STREAM_CALL(cudaMemsetAsync, (char *to, int value, size_t bytes, void *stream),
            cu->cuMemsetD8Async(to, (unsigned char)value, bytes, stream))
/* clang-format on */
