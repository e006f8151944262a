/* A card state as a bounded number of rows. */
#ifndef VRAMTRACE_VIEWS_INSTANT_ROWS_H
#define VRAMTRACE_VIEWS_INSTANT_ROWS_H

#include "state/card_state.h"
#include "views/row_spans.h"

/* An origin is a stack and a category in one number. Each category has a second number, for its holders that are too
 * small to list. */
enum { ORIGINS_PER_STACK = 2 * CATEGORIES, ORIGINS_OF_THE_REST = CATEGORIES };

enum { HELD_ORIGIN, HELD_BYTES, HELD_COUNT, HELD_FIELDS };
enum { SEGMENT_ADDRESS, SEGMENT_SIZE, SEGMENT_FREE, SEGMENT_STACK, SEGMENT_EXPANDABLE, SEGMENT_FIELDS };
/* A piece is a block, or several that lie together. Then its origin is that of the largest. */
enum { PIECE_ADDRESS, PIECE_BYTES, PIECE_ORIGIN, PIECE_COUNT, PIECE_GAPS, PIECE_FIELDS };

/* A new array that gives for each stack the first one with the same site and module. */
uint32_t *find_stand_ins(const struct places *);

/* What is live, by stack, or by its stand-in unless those are NULL. */
struct rows held_rows(const struct card_state *, const uint32_t *stand_ins, size_t limit);

/* Beyond the limit, the segments with the least free space are left out and small neighbours are joined. */
void layout_rows(const struct card_state *, size_t limit, struct rows *segments, struct rows *pieces);

#endif
