#include "record/census/endings.h"

#include "base/text.h"
#include "record/core/imports.h"
#include "record/core/loader.h"
#include "record/core/recorder.h"
#include "record/python/stack.h"

#include <dlfcn.h>
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

static const struct python_api *python;
static ending_listener *listener;
static destructor *free_system_exit, *free_runtime_error;

static void tell(enum occasion occasion, void *exception) {
    int saved_errno = errno;
    void *type, *value, *traceback;
    python->PyErr_Fetch(&type, &value, &traceback);
    listener(occasion, exception);
    python->PyErr_Restore(type, value, traceback);
    errno = saved_errno;
}

enum catcher { NOBODY, THREADING, MULTIPROCESSING, JOB };

static bool find_catcher(void *catcher, const char *file, const char *function) {
    *(enum catcher *)catcher = strcmp(function, "_bootstrap_inner") == 0 && ends_with(file, "/threading.py") ? THREADING
                               : strcmp(function, "_bootstrap") == 0 && ends_with(file, "/multiprocessing/process.py")
                                   ? MULTIPROCESSING
                                   : JOB;
    return false;
}

/* An exception keeps the frames that it passed through. If it is freed below all of the job's code, it has ended that
 * code. It is alive again meanwhile, as it would be for a finaliser. */
static void free_exception(void *exception, bool is_exit) {
    enum catcher catcher = NOBODY;
    visit_python_stack(find_catcher, &catcher);
    bool ends_job = catcher == MULTIPROCESSING || (catcher == NOBODY && is_exit && syscall(SYS_gettid) == getpid());
    if ((ends_job || catcher == THREADING) && own_trace_path() && python->Py_IsInitialized()) {
        int32_t *references = exception; /* the low half of the count */
        ++*references;
        tell(ends_job ? AS_JOB_ENDS : AS_THREAD_ENDS, exception);
        if (--*references) return;
    }
    (is_exit ? free_system_exit : free_runtime_error)(exception);
}

static void on_system_exit_freed(void *exception) { free_exception(exception, true); }
static void on_runtime_error_freed(void *exception) { free_exception(exception, false); }

static void watch_type(const char *name, destructor **real, destructor *ours) {
    void **type = real_dlsym(RTLD_DEFAULT, name);
    if (!type) return;
    *real = *destructor_of(*type);
    __atomic_store_n(destructor_of(*type), ours, __ATOMIC_RELEASE);
}

/* The child of a vfork comes here too, and has no trace of its own. */
static void on_quick_exit(int status) {
    if (own_trace_path() && python->Py_IsInitialized() && python->PyGILState_Check()) tell(AS_JOB_ENDS, NULL);
    _exit(status);
}

static void patch_exit(void *unused, const struct loaded *library, const struct imports *imports, size_t symbol,
                       void **slot) {
    (void)unused;
    if (strcmp(import_name(imports, symbol), "_exit") == 0) replace_import(library, slot, on_quick_exit);
}

void watch_endings(const struct python_api *api, ending_listener *listens) {
    static atomic_bool is_watching;
    if (atomic_exchange(&is_watching, true)) return;
    python = api;
    listener = listens;
    watch_type("PyExc_SystemExit", &free_system_exit, on_system_exit_freed);
    watch_type("PyExc_RuntimeError", &free_runtime_error, on_runtime_error_freed); /* the base of PyTorch's errors */
    visit_imports_around(python_address(), patch_exit, NULL);
}

static void *at_shutdown(void *self, void *arguments) {
    (void)self, (void)arguments;
    if (own_trace_path()) tell(AS_JOB_ENDS, NULL);
    return python->Py_BuildValue("");
}

void watch_shutdown(void) {
    enum { TAKES_ARGUMENTS = 1 };
    static const struct {
        const char *name;
        void *(*function)(void *, void *);
        int flags;
        const char *help;
    } method = {"vramtrace", at_shutdown, TAKES_ARGUMENTS, NULL};
    static bool is_watching;
    if (is_watching || !listener) return;
    is_watching = true;
    /* PyTorch has imported it. An import could run the job's hooks, which under a tracer hangs Python 3.11 here. */
    void *module = python->PyDict_GetItemString(python->PyImport_GetModuleDict(), "atexit");
    if (module)
        python->Py_DecRef(
            python->PyObject_CallMethod(module, "register", "N", python->PyCFunction_NewEx(&method, NULL, NULL)));
    python->PyErr_Clear();
}
