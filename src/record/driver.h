/* Questions for a driver that the job has already loaded. None creates a context, waits, or touches the job's errors.
 */
#ifndef VRAMTRACE_RECORD_DRIVER_H
#define VRAMTRACE_RECORD_DRIVER_H

#include "record/cuda_api.h"

#include <stdbool.h>
#include <stdint.h>

#define DRIVER_QUERIES(QUERY)                                                       \
    QUERY(cuCtxGetCurrent, uintptr_t *context)                                      \
    QUERY(cuCtxGetDevice, int *device)                                              \
    QUERY(cuDeviceGetAttribute, int *value, int attribute, int device)              \
    QUERY(cuDeviceGetGraphMemAttribute, int device, int attribute, uint64_t *value) \
    QUERY(cuDeviceGetMemPool, uintptr_t *pool, int device)                          \
    QUERY(cuDeviceGetName, char *name, int capacity, int device)                    \
    QUERY(cuDeviceGetUuid, CUuuid *uuid, int device)                                \
    QUERY(cuDeviceGetUuid_v2, CUuuid *uuid, int device)                             \
    QUERY(cuDevicePrimaryCtxGetState, int device, unsigned *flags, int *active)     \
    QUERY(cuDeviceTotalMem_v2, size_t *bytes, int device)                           \
    QUERY(cuDriverGetVersion, int *version)                                         \
    QUERY(cuMemGetInfo_v2, size_t *free, size_t *total)                             \
    QUERY(cuMemPoolGetAttribute, uintptr_t pool, int attribute, uint64_t *value)    \
    QUERY(cuPointerGetAttribute, void *value, int attribute, uint64_t address)      \
    QUERY(cuStreamIsCapturing, uintptr_t stream, int *status)                       \
    QUERY(cuThreadExchangeStreamCaptureMode, int *mode)

#define DECLARE_QUERY(name, ...) int (*name)(__VA_ARGS__);
struct driver {
    DRIVER_QUERIES(DECLARE_QUERY)
};

const struct driver *driver(void);

/* True if the driver has the query and it succeeded. */
#define ASK_DRIVER(query, ...) (driver()->query && driver()->query(__VA_ARGS__) == CUDA_SUCCESS)

enum { NO_DEVICE = -1 };

int current_device(void);
uintptr_t current_context(void);

/* For the current context's card. */
bool ask_free_memory(uint64_t *free);

#endif
