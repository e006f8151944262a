#include "sites/frames.h"

#include "base/text.h"
#include "sites/code_kinds.h"

/* Adds the frames that one entry into the interpreter ran, and returns the next. */
static uint64_t add_python_run(struct frames *frames, const struct places *places, uint64_t id) {
    const struct catalog *catalog = places->catalog;
    while (id) {
        const struct python_frame_record *frame = &catalog->python.items[id];
        struct location at = {catalog_text(catalog, frame->file), catalog_text(catalog, frame->function),
                              (int)frame->line};
        if (frame->flags & FRAME_TRUNCATED) at.function = "(deeper frames were not recorded)";
        PUSH(frames->list,
             (struct frame){.at = at, .is_framework = python_code_kind(at.file, places->boundary) > CODE_PACKAGE});
        id = frame->caller;
        if (frame->flags & FRAME_ENTRY) break;
    }
    return id;
}

static void add_native(struct frames *frames, const struct places *places, uint32_t id, const char *path) {
    bool is_framework = native_frame_kind(path, symbol_name(places->symbols, id), places->boundary) == CODE_FRAMEWORK;
    struct frame frame = {
        {path, symbol_name(places->symbols, id), 0}, path, places->catalog->native.items[id].address, is_framework};
    const struct symbol *symbol = is_framework ? NULL : symbol_with_lines(places->symbols, id);
    if (!symbol || !symbol->lines.count) {
        PUSH(frames->list, frame);
        return;
    }
    FOR_EACH (line, symbol->lines) {
        frame.at = (struct location){line->file, line->function, line->line};
        PUSH(frames->list, frame);
    }
}

static bool is_interpreter(const char *path) { return starts_with_any(basename(path), TEXTS("python", "libpython")); }

struct frames merged_frames(const struct places *places, uint32_t stack) {
    const struct catalog *catalog = places->catalog;
    struct frames frames = {0};
    uint64_t python = catalog->stacks.items[stack].python;
    uint32_t skipped_runs = catalog->skipped_runs.items[stack];
    bool has_python = python != 0;
    for (uint64_t id = catalog->stacks.items[stack].native; id; id = catalog->native.items[id].caller) {
        const char *path = catalog_text(catalog, catalog->modules.items[catalog->native.items[id].module].path);
        /* Python frames take the place of the interpreter's. */
        bool is_run = starts_with(symbol_name(places->symbols, (uint32_t)id), "_PyEval_EvalFrameDefault");
        if (skipped_runs && is_interpreter(path))
            skipped_runs -= is_run;
        else if (has_python && is_run)
            python = add_python_run(&frames, places, python);
        else if (!has_python || !is_interpreter(path))
            add_native(&frames, places, (uint32_t)id, path);
    }
    while (python) python = add_python_run(&frames, places, python);
    return frames;
}

struct frames forward_frames(const struct places *places, uint32_t stack) {
    struct frames frames = {0};
    for (uint64_t id = places->catalog->stacks.items[stack].forward; id;) id = add_python_run(&frames, places, id);
    return frames;
}
