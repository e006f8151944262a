/* What the runtime's files share. They are linked into one library for each CUDA version, and only
 * versioned.c differs between those. */
#ifndef VRAMTRACE_SIM_RUNTIME_H
#define VRAMTRACE_SIM_RUNTIME_H

#include "sim/common/client.h"

extern const int runtime_version;

/* Called when PyTorch registers its kernels or counts the devices, which come before any other use of CUDA. */
void replace_embedded_runtimes(void);

enum needs { NEEDS_DRIVER, NEEDS_CONTEXT };

/* Connects, and creates the context if it is needed and missing. */
int runtime_prepare(enum needs needs);

/* As runtime_prepare, and then sets up the failure that --sim-fail wants from this call. */
int runtime_enter(const char *name, enum needs needs);

/* Notes a failure as the thread's last error, and returns it. */
int runtime_leave(int status);

/* A whole entry point. The expression runs only if the runtime is ready, with `cu` as the driver. */
#define RUN_WITH(table, name, needs, expression) \
    UNUSED const struct driver *cu = &(table);   \
    int entered = runtime_enter(name, needs);    \
    return runtime_leave(entered ? entered : (expression))

#define RUNTIME_CALL(name, needs, parameters, expression) \
    CALL(name, UNPACK parameters) { RUN_WITH(legacy_driver, #name, needs, expression); }

/* A call that depends on the default stream, and its twin for code built with per-thread default streams. */
#define TWIN_CALLS(name, suffix, parameters, expression)      \
    RUNTIME_CALL(name, NEEDS_CONTEXT, parameters, expression) \
    CALL(name##suffix, UNPACK parameters) { RUN_WITH(per_thread_driver, #name, NEEDS_CONTEXT, expression); }

#define DEVICE_CALL(name, parameters, expression) RUNTIME_CALL(name, NEEDS_DRIVER, parameters, expression)
#define CONTEXT_CALL(name, parameters, expression) RUNTIME_CALL(name, NEEDS_CONTEXT, parameters, expression)
#define STREAM_CALL(name, parameters, expression) TWIN_CALLS(name, _ptsz, parameters, expression)

#endif
