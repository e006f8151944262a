/* A stack, outermost call first, as Python prints its own. */
#include "render/text/text.h"
#include "sites/frames.h"

#include <inttypes.h>

enum { LONGEST_FUNCTION = 120 };

static void put_frames(struct terminal *terminal, struct frames frames) {
    for (size_t i = frames.list.count; i--;) {
        const struct frame *frame = &frames.list.items[i];
        enum style style = frame->is_framework ? DIM : PLAIN;
        const char *function = frame->at.function, *more = strlen(function) > LONGEST_FUNCTION ? "..." : "";
        if (frame->at.line || !frame->library)
            put(terminal, style, "  %s:%d  %.*s%s", frame->at.file, frame->at.line, LONGEST_FUNCTION, function, more);
        else if (*function)
            put(terminal, style, "  %s  %.*s%s", basename(frame->library), LONGEST_FUNCTION, function, more);
        else
            put(terminal, style, "  %s+0x%" PRIx64, basename(frame->library), frame->address);
        end_line(terminal);
    }
    free(frames.list.items);
}

void render_stack(struct terminal *terminal, const struct process *process, uint32_t stack) {
    struct frames forward = forward_frames(&process->places, stack);
    bool has_forward = forward.list.count > 0;
    put_frames(terminal, forward);
    if (has_forward) {
        const char *node = place_of(process, stack)->node;
        put(terminal, BOLD, "  and later, in its backward pass (%s):", node ? node : "");
        end_line(terminal);
    }
    put_frames(terminal, merged_frames(&process->places, stack));
}
