#include "base/text.h"
#include "render/export/export.h"
#include "sites/frames.h"

struct folded_line {
    char *frames;
    uint64_t bytes;
};

/* Takes the name over. Every name ends in a bracket, since tools take a last word of digits for a count. */
static void add_name(char **line, char *name) {
    char *safe = printable(name), *rest = safe;
    for (const char *separator = *line ? ";" : ""; rest; separator = "\\x3b")
        append_text(line, "%s%s", separator, strsep(&rest, ";"));
    free(safe);
    free(name);
}

static void add_frames(char **line, struct frames frames, bool with_framework_libraries) {
    for (size_t i = frames.list.count; i--;) {
        const struct frame *frame = &frames.list.items[i];
        struct location at = frame->at;
        if (frame->library && frame->is_framework && !with_framework_libraries) continue;
        const char *function = at.function && *at.function ? at.function : "?";
        add_name(line, at.line ? format_text("%s (%s:%d)", function, at.file, at.line)
                               : format_text("%s (%s)", function, basename(at.file)));
    }
    free(frames.list.items);
}

static char *fold(const struct process *process, uint32_t stack) {
    const struct place *place = place_of(process, stack);
    char *line = NULL;
    if (!process->catalog.stacks.items[stack].python) add_frames(&line, forward_frames(&process->places, stack), false);
    add_frames(&line, merged_frames(&process->places, stack), false);
    if (!line) add_frames(&line, merged_frames(&process->places, stack), true);
    if (!line) add_name(&line, format_text("[%s]", place->site->name));
    if (place->node) add_name(&line, format_text("[%s]", place->node));
    if (place->operation) add_name(&line, format_text("[%s]", place->operation));
    return line;
}

static int by_frames(const void *a, const void *b) {
    return strcmp(((const struct folded_line *)a)->frames, ((const struct folded_line *)b)->frames);
}

void render_folded(FILE *file, const struct allocator_log *log, unsigned device) {
    size_t stack_count = log->process->catalog.stacks.count;
    uint64_t *bytes_of_stack = allocate(stack_count, sizeof(uint64_t)), bytes = 0;
    FOR_EACH (memory, log->live)
        if (memory->device == device) bytes_of_stack[memory->stack] += memory->size;
    ARRAY(struct folded_line) lines = {0};
    for (uint32_t stack = 0; stack < stack_count; stack++)
        if (bytes_of_stack[stack]) PUSH(lines, (struct folded_line){fold(log->process, stack), bytes_of_stack[stack]});
    SORT(lines, by_frames);
    FOR_EACH (line, lines) {
        bytes += line->bytes;
        if (line != &LAST(lines) && by_frames(line, line + 1) == 0) continue;
        fprintf(file, "%s %ju\n", line->frames, (uintmax_t)bytes);
        bytes = 0;
    }
    FOR_EACH (line, lines) free(line->frames);
    free(lines.items);
    free(bytes_of_stack);
}
