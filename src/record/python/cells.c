#define HASH_NONFATAL_OOM 1

#include "record/python/cells.h"

#include "base/harmless.h"
#include "base/hash.h"
#include "record/core/events.h"
#include "record/core/recorder.h"
#include "record/core/start.h"

enum { LONGEST_LINE = 512 };

static struct cell {
    UT_hash_handle hh;
    char *text;
    char file[];
} * cells;

static void quote_cell_line(const struct python_frame_record *frame, const char *file) {
    struct cell *cell;
    HASH_FIND(hh, cells, file, strlen(file), cell);
    char *line = cell && frame->line ? cell->text : NULL;
    for (uint64_t number = 1; line && number < frame->line; number++)
        if ((line = strchr(line, '\n'))) line++;
    if (!line) return;
    char masked[LONGEST_LINE], *end = strchrnul(line, '\n'), ending = *end;
    *end = '\0';
    keep_harmless_code(masked, sizeof masked, line + strspn(line, " \t"));
    *end = ending;
    APPEND(RECORD_SOURCE, source, frame->file, frame->line, trace_string(masked));
}

uint32_t define_python_frame(const struct python_frame_record *frame, const char *file) {
    uint32_t newest = newest_definition(RECORD_PYTHON_FRAME),
             id = trace_define(RECORD_PYTHON_FRAME, frame, sizeof *frame);
    if (id > newest) quote_cell_line(frame, file);
    return id;
}

static void remember_cell(const char *file, const char *text) {
    struct cell *cell;
    HASH_FIND(hh, cells, file, strlen(file), cell);
    if (cell || !(cell = malloc(sizeof *cell + strlen(file) + strlen(text) + 2))) return;
    cell->text = stpcpy(cell->file, file) + 1;
    stpcpy(cell->text, text);
    HASH_ADD(hh, cells, file, strlen(file), cell);
    if (!cell->hh.tbl) free(cell);
}

/* For the Python module. In the trace, line 0 of a cell is its name. */
EXPORT void vramtrace_cell(const char *file, const char *name, const char *text);
void vramtrace_cell(const char *file, const char *name, const char *text) {
    if (!start_recording() || !trace_lock()) return;
    remember_cell(file, text);
    uint32_t id = trace_string(file);
    APPEND(RECORD_SOURCE, source, id, 0, trace_string(name));
    visit_python_frames(id, file, quote_cell_line);
    trace_unlock();
}

static void cells_forget(void) { cells = NULL; }
ON(fork, cells_forget);
