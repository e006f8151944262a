/* What happens around every runtime call: start-up, injected failures and the last error. */
#include "sim/common/errors.h"
#include "sim/runtime/runtime.h"

/* Exported, so that all our runtimes share the first one's. A tool that forwards a call to the wrong one of them
 * must not make an error vanish. */
EXPORT _Thread_local int vramtrace_sim_last_error;

static _Thread_local int injected;

int runtime_prepare(enum needs needs) {
    if (sim_settings()->driver_version / 1000 < runtime_version / 1000) return INSUFFICIENT_DRIVER;
    return needs == NEEDS_CONTEXT ? client_use_context() : client_connect();
}

int runtime_enter(const char *name, enum needs needs) {
    TRY(runtime_prepare(needs));
    injected = sim_injected(name);
    if (injected) legacy_driver.private->fail_next_call(injected);
    return OK;
}

int runtime_leave(int status) {
    if (injected) {
        legacy_driver.private->fail_next_call(OK);
        legacy_driver.private->stick(injected);
        status = injected;
        injected = OK;
    }
    if (status != OK && status != NOT_READY) vramtrace_sim_last_error = status;
    /* CUDA 10.1 renumbered the errors. Healthy jobs depend only on this one. */
    return status == NOT_READY && runtime_version < 10010 ? 34 : status;
}

CALL(cudaPeekAtLastError, void) {
    int code = sim_injected(__func__);
    return code ? code : vramtrace_sim_last_error;
}

CALL(cudaGetLastError, void) {
    int code = sim_injected(__func__), last = vramtrace_sim_last_error;
    if (!error_is_sticky(last)) vramtrace_sim_last_error = OK;
    return code ? code : last;
}

EXPORT const char *cudaGetErrorName(int code) {
    return error_text(code) ? error_text(code)->runtime_name : "unrecognized error code";
}

EXPORT const char *cudaGetErrorString(int code) {
    return error_text(code) ? error_text(code)->message : "unrecognized error code";
}

static int report(const char *name, int *out, int value) {
    int status = out ? sim_injected(name) : INVALID_VALUE;
    if (!status) *out = value;
    return runtime_leave(status);
}

CALL(cudaRuntimeGetVersion, int *version) { return report(__func__, version, runtime_version); }

CALL(cudaDriverGetVersion, int *version) {
    int found = 0;
    if (client_load() == OK) legacy_driver.cuDriverGetVersion(&found);
    return report(__func__, version, found);
}

static int entry_point(const char *call, const char *name, void **function, int version, uint64_t flags, int *outcome) {
    int status = runtime_prepare(NEEDS_DRIVER);
    if (!status) status = sim_injected(call);
    return runtime_leave(status ? status : legacy_driver.resolve(name, function, version, flags, outcome));
}

/* CUDA 11's call has no fourth argument. */
static int own_entry_point(const char *call, const char *name, void **function, uint64_t flags, int *outcome) {
    int version = (int)smaller((size_t)runtime_version, (size_t)sim_settings()->driver_version);
    return entry_point(call, name, function, version, flags, runtime_version >= 12000 ? outcome : NULL);
}

CALL(cudaGetDriverEntryPoint, const char *name, void **function, uint64_t flags, int *outcome) {
    return own_entry_point(__func__, name, function, flags, outcome);
}

CALL(cudaGetDriverEntryPoint_ptsz, const char *name, void **function, uint64_t flags, int *outcome) {
    return own_entry_point(__func__, name, function, flags ? flags : LOOKUP_PER_THREAD, outcome);
}

CALL(cudaGetDriverEntryPointByVersion, const char *name, void **function, int version, uint64_t flags, int *outcome) {
    return entry_point(__func__, name, function, version, flags, outcome);
}

CALL(cudaGetDriverEntryPointByVersion_ptsz, const char *name, void **function, int version, uint64_t flags,
     int *outcome) {
    return entry_point(__func__, name, function, version, flags ? flags : LOOKUP_PER_THREAD, outcome);
}
