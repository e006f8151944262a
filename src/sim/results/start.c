/* Starts the measuring of results before a job's first line, and tells it of kernels that no operator launched. */
#include "base/embed.h"
#include "sim/common/calls.h"
#include "sim/probe/probe.h"

#include <dlfcn.h>
#include <limits.h>
#include <string.h>

/* clang-format off */
#define MODULES(X) \
    X(calls) X(clock) X(comparison) X(crash) X(fingerprints) X(hooks) X(observers) X(operators) X(output) X(pieces) X(record) \
    X(regrouping) X(rows) X(storages) X(tensors) X(timing) X(training) X(translation)
/* clang-format on */

#define EMBED(name) EMBED_SCRIPT(name##_script, "src/sim/results/" #name ".py");
MODULES(EMBED)
EMBED(__init__)

#define PYTHON(result, name, ...) ((result(*)(__VA_ARGS__))dlsym(RTLD_DEFAULT, #name))
#define CALL_METHOD PYTHON(void *, PyObject_CallMethod, void *, const char *, const char *, ...)

static _Thread_local bool is_accounted_for;
static _Atomic bool has_foreign_kernels;
static _Atomic unsigned launches;
static _Thread_local unsigned own_launches;

/* In this thread. Returns the old state. */
EXPORT int vramtrace_probe_account_for_kernels(int);
int vramtrace_probe_account_for_kernels(int accounts) {
    bool was_accounted_for = is_accounted_for;
    is_accounted_for = accounts;
    return was_accounted_for;
}

/* By all threads, or only by the others. */
EXPORT int vramtrace_probe_launches(int by_others);
int vramtrace_probe_launches(int by_others) { return (int)((launches - (by_others ? own_launches : 0)) & INT_MAX); }

void vramtrace_probe_launch(void) {
    launches++;
    own_launches++;
    if (!is_accounted_for) has_foreign_kernels = true;
}

EXPORT int vramtrace_probe_has_foreign_kernels(void);
int vramtrace_probe_has_foreign_kernels(void) { return has_foreign_kernels; }

static bool run_package(void) {
#define LIST(name) {#name, name##_script},
    static const struct { const char *name, *script; } modules[] = {MODULES(LIST)};
    void *(*module_named)(const char *) = PYTHON(void *, PyImport_AddModule, const char *);
    void *package = module_named("_vramtrace_results"), *globals = PYTHON(void *, PyModule_GetDict, void *)(package);
    if (!CALL_METHOD(globals, "__setitem__", "s[]", "__path__") ||
        !CALL_METHOD(module_named("builtins"), "exec", "sO", __init___script, globals))
        return false;
    void *sources = CALL_METHOD(globals, "get", "s", "sources");
    for (size_t i = 0; i < COUNT(modules); i++)
        CALL_METHOD(sources, "__setitem__", "ss", modules[i].name, modules[i].script);
    return CALL_METHOD(package, "start", NULL);
}

static int on_audit(const char *event, UNUSED void *arguments, UNUSED void *data) {
    static bool has_begun;
    if (has_begun || strncmp(event, "cpython.run_", strlen("cpython.run_")) != 0) return 0;
    has_begun = true;
    if (!run_package()) PYTHON(void, PyErr_WriteUnraisable, void *)(NULL);
    return 0;
}

/* An audit hook is the one thing that Python takes before it has started. */
__attribute__((constructor)) static void await_python(void) {
    int (*add_hook)(__typeof__(on_audit) *, void *) = PYTHON(int, PySys_AddAuditHook, __typeof__(on_audit) *, void *);
    if (add_hook && (getenv(RESULTS_VARIABLE) || getenv(CRASH_VARIABLE))) add_hook(on_audit, NULL);
}
