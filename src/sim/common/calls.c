#include "sim/common/calls.h"

#include "sim/common/planning.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

extern const struct sim_call __start_sim_calls[] __attribute__((visibility("hidden")));
extern const struct sim_call __stop_sim_calls[] __attribute__((visibility("hidden")));

void *sim_find_call(const char *name) {
    for (const struct sim_call *call = __start_sim_calls; call < __stop_sim_calls; call++)
        if (strcmp(call->name, name) == 0) return call->function;
    return NULL;
}

/* The length of a name without its version and per-thread suffixes. */
static size_t base_length(const char *name) {
    for (const char *at = name; (at = strchr(at, '_')); at++)
        if (strncmp(at, "_pt", 3) == 0 || (at[1] == 'v' && isdigit((unsigned char)at[2]))) return (size_t)(at - name);
    return strlen(name);
}

static bool same_call(const char *a, const char *b) {
    a += strspn(a, "_"); /* from CUDA 13, <<<>>> compiles to __cudaLaunchKernel */
    b += strspn(b, "_");
    size_t length = base_length(a);
    return length == base_length(b) && strncmp(a, b, length) == 0;
}

/* For the launcher, which checks the names given to --sim-fail. */
EXPORT bool vramtrace_sim_has_call(const char *name) {
    for (const struct sim_call *call = __start_sim_calls; call < __stop_sim_calls; call++)
        if (same_call(call->name, name)) return true;
    return false;
}

int sim_injected(const char *name) {
    static _Atomic long seen[SIM_MAX_FAILURES];
    const struct sim_settings *settings = sim_settings();
    int code = 0;
    for (int i = 0; i < settings->failure_count; i++) {
        const struct sim_failure *failure = &settings->failures[i];
        if (same_call(failure->call, name) && ++seen[i] >= failure->from) code = failure->code;
    }
    return code;
}

int sim_unimplemented(const char *name, _Atomic bool *warned, int status) {
    struct sim_state *state = sim_state();
    if (state && state->limit <= LIMIT_MISSING_CALL && !is_cudnn_planning()) {
        snprintf(state->missing_call, sizeof state->missing_call, "%s", name);
        state->limit = LIMIT_MISSING_CALL;
    }
    if (!*warned) fprintf(stderr, "vramtrace: the simulated GPU does not implement %s\n", name);
    *warned = true;
    return status;
}

void *sim_allocate(size_t bytes) {
    void *memory = calloc(1, larger(bytes, 1));
    if (memory) return memory;
    fputs("vramtrace: the simulated GPU ran out of host memory\n", stderr);
    abort();
}
