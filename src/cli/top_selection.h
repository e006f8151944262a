/* What top has selected, and how keys and new readings move that. */
#ifndef VRAMTRACE_CLI_TOP_SELECTION_H
#define VRAMTRACE_CLI_TOP_SELECTION_H

#include "render/top/screen.h"

void apply_key(struct top_view *, const struct overview *, enum top_key);

/* Finds the same row and site in a new reading, wherever they have moved. */
void carry_selection(struct top_view *, const struct overview *from, const struct overview *to);

#endif
