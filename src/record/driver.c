#include "record/driver.h"

#include "record/lazy.h"
#include "record/loader.h"
#include "trace/format.h"

#include <dlfcn.h>

const struct driver *driver(void) {
    static const struct driver absent;
    static struct driver found;
    static struct lazy lazy;
    if (lazy_is_ready(&lazy)) return &found;

    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!library) {
        dlerror();
        return &absent;
    }
#define FIND_QUERY(name, ...) .name = real_dlsym(library, #name),
    struct driver table = {DRIVER_QUERIES(FIND_QUERY)};
    lazy_publish(&lazy, &found, &table, sizeof table);
    return &found;
}

int current_device(void) {
    int device;
    return ASK_DRIVER(cuCtxGetDevice, &device) && device < TRACE_MAX_DEVICES ? device : NO_DEVICE;
}

uintptr_t current_context(void) {
    uintptr_t context;
    return ASK_DRIVER(cuCtxGetCurrent, &context) ? context : 0;
}

bool ask_free_memory(uint64_t *free) {
    /* In relaxed mode nothing that this thread asks can spoil a stream capture. */
    int mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    bool relaxed = ASK_DRIVER(cuThreadExchangeStreamCaptureMode, &mode);
    size_t total;
    bool known = ASK_DRIVER(cuMemGetInfo_v2, free, &total);
    if (relaxed) driver()->cuThreadExchangeStreamCaptureMode(&mode);
    return known;
}
