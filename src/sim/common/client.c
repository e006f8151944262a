#include "sim/common/client.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <unistd.h>

struct driver legacy_driver, per_thread_driver;

static const struct driver *const cu = &legacy_driver;
static int load_status = INSUFFICIENT_DRIVER, connect_status;
static pid_t connected_pid;
static void *_Atomic primaries[SIM_MAX_CARDS];
static _Thread_local int chosen_device;

static void *look_up(const char *name, int version, int flags) {
    void *function = NULL;
    cu->resolve(name, &function, version, (uint64_t)flags, NULL);
    /* An older driver refuses the newer lookups. One table serves all our runtimes, so it must be whole regardless. */
    return function || !cu->private ? function : cu->private->find(name, version, flags == LOOKUP_PER_THREAD);
}

static void load(void) {
    void *library = dlopen(SIM_DRIVER, RTLD_NOW);
    legacy_driver.resolve = library ? dlsym(library, "cuGetProcAddress_v2") : NULL;
    if (!cu->resolve) return;
    look_up("", 0, 0);
    look_up("cuInit", 2000, 0);
    look_up("cuGetProcAddress", 11030, 0);
    void *newer = look_up("cuGetProcAddress", 12000, 0);
    if (newer) legacy_driver.resolve = newer;

    int (*get_table)(const struct private_table **, const void *) = look_up("cuGetExportTable", 3000, 0);
    if (!get_table || get_table(&legacy_driver.private, PRIVATE_TABLE_ID) != OK) return;

#define LOOK_UP(name, version, has_twin, ...)        \
    legacy_driver.name = look_up(#name, version, 0); \
    per_thread_driver.name = (has_twin) ? look_up(#name, version, LOOKUP_PER_THREAD) : (void *)legacy_driver.name;
    DRIVER_CALLS(LOOK_UP)
    per_thread_driver.resolve = cu->resolve;
    per_thread_driver.private = cu->private;
    load_status = OK;
}

int client_load(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return load_status;
}

static void initialize(void) {
    connect_status = client_load() ? client_load() : cu->cuInit(0);
    connected_pid = getpid();
}

__attribute__((destructor)) static void release_primaries(void) {
    for (int device = 0; device < SIM_MAX_CARDS && connected_pid == getpid(); device++)
        if (atomic_exchange(&primaries[device], NULL)) cu->cuDevicePrimaryCtxRelease(device);
}

int client_connect(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, initialize);
    return connect_status;
}

int client_device(int *device) {
    *device = chosen_device;
    return cu->private->current_device(device) == NOT_INITIALIZED ? NOT_INITIALIZED : OK;
}

int client_primary(int device, void **context) {
    int active;
    TRY(cu->cuDevicePrimaryCtxGetState(device, NULL, &active));
    *context = primaries[device];
    if (*context && active) return OK;
    TRY(cu->cuDevicePrimaryCtxRetain(context, device));
    /* One reference is enough, if another thread got here first or the context was reset behind our back. */
    if (atomic_exchange(&primaries[device], *context)) cu->cuDevicePrimaryCtxRelease(device);
    return OK;
}

int client_set_device(int device, bool create_context) {
    int active;
    void *context = NULL;
    TRY(cu->cuDevicePrimaryCtxGetState(device, NULL, &active));
    if (active || create_context) TRY(client_primary(device, &context));
    chosen_device = device;
    return cu->cuCtxSetCurrent(context);
}

int client_use_context(void) {
    TRY(client_connect());
    int device = chosen_device, status = cu->private->current_device(&device);
    return status == INVALID_CONTEXT || status == CONTEXT_DESTROYED ? client_set_device(device, true) : status;
}

int client_reset_device(void) {
    int device;
    TRY(client_device(&device));
    TRY(cu->cuDevicePrimaryCtxReset(device));
    return atomic_exchange(&primaries[device], NULL) ? cu->cuDevicePrimaryCtxRelease(device) : OK;
}
