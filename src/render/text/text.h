/* The report for people. The answer comes first. */
#ifndef VRAMTRACE_RENDER_TEXT_TEXT_H
#define VRAMTRACE_RENDER_TEXT_TEXT_H

#include "diagnose/report.h"
#include "render/terminal.h"

enum detail {
    DETAIL_BRIEF, /* the verdict alone */
    DETAIL_USUAL,
    DETAIL_FULL, /* every card of every process, and every site */
};

struct text_options {
    enum detail detail;
    bool shows_stacks;
    const char *program, *path, *card; /* for the command on the last line; the card may be NULL */
};

void render_text(struct terminal *, const struct report *, const struct text_options *);

/* The variables that keep its tensors, and its memory by module. Nothing without a census. */
void render_names(struct terminal *, const struct card_state *, bool is_full);

void render_device(struct terminal *, const struct report *, const struct process *, const struct device *,
                   enum detail);
void render_shares(struct terminal *, const struct report *);
void render_process_groups(struct terminal *, const struct run *);
void render_processes(struct terminal *, const struct run *);
void render_stack(struct terminal *, const struct process *, uint32_t stack);

#endif
