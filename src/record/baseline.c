#include "record/baseline.h"

#include "record/card.h"
#include "record/loader.h"
#include "record/recorder.h"
#include "record/torch.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

/* Leaves rows of struct old_memory_record, and does not start CUDA. The collector is held off meanwhile, since the
 * snapshot's many short-lived objects would set off full collections, which stall the job. */
static const char script[] =
    "import gc, sys\n"
    "def rows(torch):\n"
    "    for segment in torch.cuda.memory_snapshot() if torch and torch.cuda.is_initialized() else ():\n"
    "        at, rest = segment['address'], (segment['device'], segment.get('stream', 0) + 1)\n"
    "        page = (2 if segment['segment_type'] == 'small' else 20) << 20 if segment.get('is_expandable') else 0\n"
    "        yield from (0, at, segment['total_size'], *rest, page)\n"
    "        for block in segment['blocks']:\n"
    "            if block['state'] == 'active_allocated':\n"
    "                yield from (1, at, block['size'], *rest, block.get('requested_size', 0))\n"
    "            at += block['size']\n"
    "was_collecting = gc.isenabled()\n"
    "gc.disable()\n"
    "try:\n"
    "    result = b''.join([number.to_bytes(8, 'little') for number in rows(sys.modules.get('torch'))])\n"
    "finally:\n"
    "    del rows\n"
    "    if was_collecting:\n"
    "        gc.enable()\n";

#define PYTHON_CALLS(CALL)                                                     \
    CALL(int, Py_IsInitialized, void)                                          \
    CALL(int, PyGILState_Ensure, void)                                         \
    CALL(void, PyGILState_Release, int)                                        \
    CALL(void *, PyDict_New, void)                                             \
    CALL(void *, PyEval_GetBuiltins, void)                                     \
    CALL(int, PyDict_SetItemString, void *, const char *, void *)              \
    CALL(void *, PyDict_GetItemString, void *, const char *)                   \
    CALL(void *, PyRun_StringFlags, const char *, int, void *, void *, void *) \
    CALL(int, PyBytes_AsStringAndSize, void *, char **, ssize_t *)             \
    CALL(void, PyErr_Clear, void)                                              \
    CALL(void, Py_DecRef, void *)

#define DECLARE(result, name, ...) result (*name)(__VA_ARGS__);
struct python {
    PYTHON_CALLS(DECLARE)
};

static bool find_calls(struct python *python) {
#define FIND(result, name, ...) \
    if (!(python->name = real_dlsym(RTLD_DEFAULT, #name))) return false;
    PYTHON_CALLS(FIND)
    return true;
}

/* With the GIL. Returns a copy, so that the trace is written without it. */
static struct old_memory_record *take_snapshot(const struct python *python, size_t *count) {
    enum { FILE_INPUT = 257 };
    void *globals = python->PyDict_New(), *copy = NULL;
    if (globals) python->PyDict_SetItemString(globals, "__builtins__", python->PyEval_GetBuiltins());
    void *outcome = globals ? python->PyRun_StringFlags(script, FILE_INPUT, globals, globals, NULL) : NULL;
    char *bytes;
    ssize_t size;
    if (outcome &&
        python->PyBytes_AsStringAndSize(python->PyDict_GetItemString(globals, "result"), &bytes, &size) == 0 &&
        (copy = malloc((size_t)size + 1))) {
        memcpy(copy, bytes, (size_t)size);
        *count = (size_t)size / sizeof(struct old_memory_record);
    }
    python->PyErr_Clear();
    python->Py_DecRef(outcome);
    python->Py_DecRef(globals);
    return copy;
}

void *record_baseline(void *unused) {
    (void)unused;
    unsigned trace = trace_number;
    struct python python;
    struct old_memory_record *rows = NULL;
    size_t count = 0;
    bool has_torch = find_torch();
    if (has_torch && find_calls(&python) && python.Py_IsInitialized()) {
        int gil = python.PyGILState_Ensure();
        if (trace == trace_number && is_recording()) rows = take_snapshot(&python, &count);
        python.PyGILState_Release(gil);
    }
    if (trace_lock()) {
        for (size_t i = 0; i < count && trace == trace_number; i++)
            trace_append(RECORD_OLD_MEMORY, &rows[i], sizeof *rows);
        if (trace == trace_number) APPEND(RECORD_BASELINE_END, baseline_end, .failed = has_torch && !rows);
        trace_unlock();
    }
    free(rows);
    return NULL;
}
