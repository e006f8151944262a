/* Notes when the job first reaches each of the lines that a change could break. A tracer in Python would keep every
 * frame's variables alive. */
#include "sim/common/calls.h"
#include "sim/probe/probe.h"

#include <dlfcn.h>
#include <limits.h>
#include <string.h>

#define PYTHON(result, name, ...) ((result(*)(__VA_ARGS__))dlsym(RTLD_DEFAULT, #name))

/* Python's lock guards these. */
static struct line {
    char *path; /* NULL once it is reached */
    int number;
    int after; /* the index of a line that must have been reached before this one counts, or -1 */
} lines[MOST_WATCHED_LINES];
static unsigned count, unreached;
static int (*line_of)(void *frame);

static bool runs_in(void *frame, const char *path) {
    void *(*get)(void *, const char *) = PYTHON(void *, PyObject_GetAttrString, void *, const char *);
    void (*release)(void *) = PYTHON(void, Py_DecRef, void *);
    void *code = get(frame, "f_code"), *name = get(code, "co_filename");
    const char *text = PYTHON(const char *, PyUnicode_AsUTF8, void *)(name);
    char real[PATH_MAX];
    bool is_same = text && realpath(text, real) && strcmp(real, path) == 0;
    if (!text) PYTHON(void, PyErr_Clear, void)();
    release(name);
    release(code);
    return is_same;
}

static void note_line_of(void *frame) {
    int number = line_of(frame);
    for (unsigned at = count; at--;) { /* backwards, so that one turn of a line does not follow itself */
        if (lines[at].number != number || !lines[at].path || (lines[at].after >= 0 && lines[lines[at].after].path) ||
            !runs_in(frame, lines[at].path))
            continue;
        free(lines[at].path);
        lines[at].path = NULL;
        unreached--;
        probe_begin_trace();
        probe_note("line reached", at);
    }
}

static int on_event(UNUSED void *data, void *frame, int event, UNUSED void *argument) {
    enum { LINE_EVENT = 2 };
    if (event == LINE_EVENT) note_line_of(frame);
    if (!unreached) PYTHON(void, PyEval_SetTrace, void *, void *)(NULL, NULL);
    return 0;
}

/* The job's first use of the card, which starts the probe, is within these. */
static void note_running_lines(void) {
    void *none = dlsym(RTLD_DEFAULT, "_Py_NoneStruct");
    for (void *frame = PYTHON(void *, PyEval_GetFrame, void)(); frame && frame != none;) {
        note_line_of(frame);
        frame = PYTHON(void *, PyObject_GetAttrString, void *, const char *)(frame, "f_back");
        PYTHON(void, Py_DecRef, void *)(frame); /* it lives while it runs */
    }
}

EXPORT void vramtrace_probe_add_line(const char *path, int number, int after);
void vramtrace_probe_add_line(const char *path, int number, int after) {
    if (count == MOST_WATCHED_LINES) return;
    lines[count] = (struct line){strdup(path), number, after < (int)count ? after : -1};
    count++;
    unreached++;
}

/* In the calling thread. */
EXPORT void vramtrace_probe_watch_lines(void);
void vramtrace_probe_watch_lines(void) {
    line_of = PYTHON(int, PyFrame_GetLineNumber, void *);
    if (unreached) note_running_lines();
    if (unreached) PYTHON(void, PyEval_SetTrace, __typeof__(on_event) *, void *)(on_event, NULL);
}
