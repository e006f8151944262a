/* Makes items on a thread of its own, a few ahead of the one that is in use. */
#ifndef VRAMTRACE_BASE_READ_AHEAD_H
#define VRAMTRACE_BASE_READ_AHEAD_H

#include <stdbool.h>
#include <stddef.h>

/* make returns false for the last item. NULL if there can be no thread. */
struct read_ahead *begin_read_ahead(bool (*make)(void *context, void *item), void *context, size_t item_size);

/* It is the caller's until the next call. After the last, the last comes again. */
void *next_item(struct read_ahead *);

void end_read_ahead(struct read_ahead *);

#endif
