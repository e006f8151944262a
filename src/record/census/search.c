#include "record/census/search.h"

#include "base/embed.h"

#include <string.h>

#define MODULES(ROW)    \
    ROW(census_tensors) \
    ROW(census_modules) ROW(census_spelling) ROW(census_roots) ROW(census_search) ROW(census_names) ROW(census_main)
#define EMBED(name) EMBED_SCRIPT(name, "src/record/census/" #name ".py");
MODULES(EMBED)

static void *load_module(const struct python_api *python, const char *name, const char *text) {
    void *code = python->Py_CompileStringExFlags(text, "<vramtrace>", PYTHON_FILE_INPUT, NULL, 2);
    void *module = code ? python->PyImport_ExecCodeModule(name, code) : NULL;
    python->Py_DecRef(code);
    return module;
}

/* Returns the last one. They are never freed. */
static void *load_modules(const struct python_api *python) {
    static void *loaded;
    if (loaded) return loaded;
    void *module;
#define LOAD(name) \
    if (!(module = load_module(python, #name, name))) return NULL;
    MODULES(LOAD)
    return loaded = module;
}

static bool search_heap(const struct search *search, struct findings *findings) {
    const struct python_api *python = search->python;
    void *module = load_modules(python);
    if (!module) return false;
    void *allowance =
        python->PyMemoryView_FromMemory((void *)search->allowance, sizeof *search->allowance, PYTHON_READ_ONLY);
    void *result =
        python->PyObject_CallMethod(module, "take_census", search->exception ? "iKKiNO" : "iKKiN", search->occasion,
                                    search->thread, search->code, search->needs_failure, allowance, search->exception);
    char *bytes;
    ssize_t size;
    bool is_found = result && python->PyBytes_AsStringAndSize(result, &bytes, &size) == 0 && size &&
                    (size_t)size < sizeof findings->bytes;
    if (is_found) memcpy(findings->bytes, bytes, findings->length = (size_t)size);
    python->Py_DecRef(result);
    return is_found;
}

static bool call_collector(const struct python_api *python, const char *function) {
    python->PyErr_Clear();
    void *module = python->PyImport_ImportModule("gc"),
         *result = module ? python->PyObject_CallMethod(module, function, NULL) : NULL;
    bool is_true = result && python->PyObject_IsTrue(result) == 1;
    python->Py_DecRef(result);
    python->Py_DecRef(module);
    return is_true;
}

bool run_search(const struct search *search, struct findings *findings) {
    const struct python_api *python = search->python;
    if (!python->PyDict_GetItemString(python->PyImport_GetModuleDict(), "torch")) return false;
    /* A collection would run the job's finalisers, and free the cycles that we look for. */
    bool pauses_collector = search->occasion != AS_THREAD_ENDS && call_collector(python, "isenabled");
    if (pauses_collector) call_collector(python, "disable");
    bool is_found = search_heap(search, findings);
    if (pauses_collector && search->occasion == AS_JOB_ENDS) call_collector(python, "enable");
    python->PyErr_Clear();
    return is_found;
}
