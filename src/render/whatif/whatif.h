#ifndef VRAMTRACE_RENDER_WHATIF_WHATIF_H
#define VRAMTRACE_RENDER_WHATIF_WHATIF_H

#include "diagnose/replayed.h"
#include "render/terminal.h"

void render_answer_text(struct terminal *, const struct answer *);
void render_answer_json(FILE *, const struct answer *);

#endif
