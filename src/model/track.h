/* A set of rows that changes from still to still. A row is stored once for as long as it stays the same. */
#ifndef VRAMTRACE_MODEL_TRACK_H
#define VRAMTRACE_MODEL_TRACK_H

#include "base/memory.h"

#include <stdint.h>

enum { ROW_FIELDS = 5 };

struct row {
    uint64_t fields[ROW_FIELDS];
    uint32_t first, end; /* the stills that have it */
};

struct rows {
    ARRAY(struct row) list;
};

struct track {
    struct rows ended, open;
};

/* Takes over the rows of a still, which is later than any before. */
void extend_track(struct track *, struct rows, uint32_t still);

/* kept_before[i] counts the stills before i that stay. Drops the rows that none of those has. */
void thin_track(struct track *, const uint32_t *kept_before);

/* Ends every row. */
void finish_track(struct track *, uint32_t still_count);

static inline size_t track_size(const struct track *track) { return track->ended.list.count + track->open.list.count; }

#endif
