/* The few calls that we make into the job's interpreter. */
#ifndef VRAMTRACE_RECORD_PYTHON_API_H
#define VRAMTRACE_RECORD_PYTHON_API_H

#include <stdbool.h>
#include <sys/types.h>

enum { PYTHON_FILE_INPUT = 257, PYTHON_READ_ONLY = 0x100 };

#define PYTHON_CALLS(CALL)                                                              \
    CALL(int, Py_IsInitialized, void)                                                   \
    CALL(int, PyGILState_Ensure, void)                                                  \
    CALL(int, PyGILState_Check, void)                                                   \
    CALL(void, PyGILState_Release, int)                                                 \
    CALL(void *, PyDict_New, void)                                                      \
    CALL(void *, PyEval_GetBuiltins, void)                                              \
    CALL(int, PyDict_SetItemString, void *, const char *, void *)                       \
    CALL(void *, PyDict_GetItemString, void *, const char *)                            \
    CALL(void *, PyRun_StringFlags, const char *, int, void *, void *, void *)          \
    CALL(int, PyBytes_AsStringAndSize, void *, char **, ssize_t *)                      \
    CALL(void *, Py_CompileStringExFlags, const char *, const char *, int, void *, int) \
    CALL(void *, PyImport_ExecCodeModule, const char *, void *)                         \
    CALL(void *, PyObject_CallMethod, void *, const char *, const char *, ...)          \
    CALL(void *, PyImport_ImportModule, const char *)                                   \
    CALL(int, Py_AddPendingCall, int (*)(void *), void *)                               \
    CALL(void *, PyEval_SaveThread, void)                                               \
    CALL(void, PyEval_RestoreThread, void *)                                            \
    CALL(void *, PyImport_GetModuleDict, void)                                          \
    CALL(void *, PyMemoryView_FromMemory, void *, ssize_t, int)                         \
    CALL(void *, PyCFunction_NewEx, const void *, void *, void *)                       \
    CALL(void *, Py_BuildValue, const char *, ...)                                      \
    CALL(int, PyObject_IsTrue, void *)                                                  \
    CALL(void, PyErr_Fetch, void **, void **, void **)                                  \
    CALL(void, PyErr_Restore, void *, void *, void *)                                   \
    CALL(void, PyErr_Clear, void)                                                       \
    CALL(void, Py_DecRef, void *)

#define DECLARE(result, name, ...) result (*name)(__VA_ARGS__);
struct python_api {
    PYTHON_CALLS(DECLARE)
};

/* Calls the loader. */
bool find_python_api(struct python_api *);

#endif
