/* Files for other tools. */
#ifndef VRAMTRACE_RENDER_EXPORT_EXPORT_H
#define VRAMTRACE_RENDER_EXPORT_EXPORT_H

#include "views/allocator_log.h"

#include <stdio.h>

/* As torch.cuda.memory._dump_snapshot() writes it. */
void render_memory_viz(FILE *, const struct allocator_log *);

/* One card's live memory, for flame graph tools. */
void render_folded(FILE *, const struct allocator_log *, unsigned device);

/* Judges by the first bytes of a file, which must be followed by a zero. */
bool is_our_memory_viz(const char *start, size_t size);

#endif
