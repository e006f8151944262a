#ifndef VRAMTRACE_RENDER_DIFF_DIFF_H
#define VRAMTRACE_RENDER_DIFF_DIFF_H

#include "render/terminal.h"
#include "views/comparison.h"

void render_diff_text(struct terminal *, const struct comparison *);
void render_diff_json(FILE *, const struct comparison *);

#endif
