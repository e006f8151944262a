#include "sim/values/scripts.h"

#include "base/embed.h"
#include "sim/common/state.h"
#include "sim/probe/probe.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>

/* Each imports only those before it. */
/* clang-format off */
#define MODULES(X) \
    X(values_process) X(values_shadows) X(values_source) X(values_checks) X(values_blame) X(values_doubts) \
    X(values_guesses) X(values_operators) X(values_special) X(values_routing) X(values_counts) X(values_packages)
/* clang-format on */

#define EMBED(name) EMBED_SCRIPT(name##_script, "src/sim/values/" #name ".py");
MODULES(EMBED)

#define PYTHON(result, name, ...) ((result(*)(__VA_ARGS__))dlsym(RTLD_DEFAULT, #name))
#define CALL_METHOD PYTHON(void *, PyObject_CallMethod, void *, const char *, const char *, ...)

void vramtrace_probe_watch_lines(void) __attribute__((weak, visibility("default")));

static _Atomic bool is_due, is_queued, have_run;

/* A file in PyTorch's folder is plumbing in a report. torch.compile never begins to trace at one in _prims. */
static void run_as_part_of(void *torch, const char *name, const char *script, void *globals) {
    char title[64];
    snprintf(title, sizeof title, "_prims/<simulator: %s>", name);
    void *file = PYTHON(void *, PyObject_GetAttrString, void *, const char *)(torch, "__file__");
    void *path = file ? CALL_METHOD(file, "replace", "ss", "__init__.py", title) : NULL;
    void *builtins = PYTHON(void *, PyImport_AddModule, const char *)("builtins");
    void *code = path ? CALL_METHOD(builtins, "compile", "sOs", script, path, "exec") : NULL;
    if (!code || !CALL_METHOD(builtins, "exec", "OO", code, globals)) PYTHON(void, PyErr_WriteUnraisable, void *)(path);
}

/* They are in sys.modules only while they import each other, and then whatever the job had by those names is back.
 * They lose their own names, by which torch.compile would import them. */
static void run_modules(void *torch, void *modules) {
#define LIST(name) {#name, name##_script},
    enum { MOST_MODULES = 32 };
    struct python_module ours[MOST_MODULES] = {MODULES(LIST)};
    void *jobs[MOST_MODULES];
    size_t count = 0;
    while (ours[count].name) count++;
    for (const struct python_module *each = vramtrace_probe_modules; each && each->name; each++) ours[count++] = *each;
    for (size_t i = 0; i < count; i++) {
        void *module = PYTHON(void *, PyModule_New, const char *)(ours[i].name);
        jobs[i] = PYTHON(void *, PyDict_GetItemString, void *, const char *)(modules, ours[i].name);
        PYTHON(void, Py_IncRef, void *)(jobs[i]);
        CALL_METHOD(modules, "__setitem__", "sO", ours[i].name, module);
        run_as_part_of(torch, ours[i].name, ours[i].script, PYTHON(void *, PyModule_GetDict, void *)(module));
    }
    for (size_t i = 0; i < count; i++) {
        CALL_METHOD(CALL_METHOD(modules, "pop", "s", ours[i].name), "__delattr__", "s", "__name__");
        if (jobs[i]) CALL_METHOD(modules, "__setitem__", "sO", ours[i].name, jobs[i]);
    }
}

/* Python 3.11 hangs if it traces one pending call while another waits. Older ones lack these two functions. */
static void run_untraced(void *torch, void *modules) {
    void (*suspend)(void *) = PYTHON(void, PyThreadState_EnterTracing, void *);
    void *thread = PYTHON(void *, PyThreadState_Get, void)();
    if (suspend) suspend(thread);
    run_modules(torch, modules);
    if (suspend) PYTHON(void, PyThreadState_LeaveTracing, void *)(thread);
}

/* With Python's lock. A thread that comes while another runs them waits for it. */
static void run_scripts(void) {
    static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    static bool have_begun;
    void *modules = PYTHON(void *, PyImport_GetModuleDict, void)();
    void *(*find)(void *, const char *) = PYTHON(void *, PyDict_GetItemString, void *, const char *);
    void *torch = find(modules, "torch");
    /* That one comes late in the import of PyTorch 2.4 and after. */
    if (!torch || !find(modules, "torch._library.custom_ops") || !find(modules, "torch.masked")) {
        is_due = false;
        return;
    }
    void *thread = PYTHON(void *, PyEval_SaveThread, void)();
    pthread_mutex_lock(&lock);
    PYTHON(void, PyEval_RestoreThread, void *)(thread);
    if (!have_begun) {
        have_begun = true;
        run_untraced(torch, modules);
        have_run = true;
    }
    pthread_mutex_unlock(&lock);
    if (have_run && vramtrace_probe_watch_lines) vramtrace_probe_watch_lines();
}

static int run_in_main_thread(void *unused) {
    (void)unused;
    run_scripts();
    is_queued = false;
    return 0;
}

void run_scripts_if_due(void) {
    if (!is_due || have_run || !PYTHON(void *, PyGILState_GetThisThreadState, void)()) return;
    int state = PYTHON(int, PyGILState_Ensure, void)();
    run_scripts();
    PYTHON(void, PyGILState_Release, int)(state);
}

void vramtrace_sim_start_scripts(void) {
    static _Atomic unsigned tries;
    enum { MOST_TRIES = 16 };
    int (*is_running)(void) = !have_run && tries++ < MOST_TRIES ? PYTHON(int, Py_IsInitialized, void) : NULL;
    if (!is_running || !is_running()) return;
    is_due = true;
    if (!atomic_exchange(&is_queued, true))
        PYTHON(int, Py_AddPendingCall, int (*)(void *), void *)(run_in_main_thread, NULL);
}
