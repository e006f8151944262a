#include "model/track.h"

static int rows_by_fields(const void *a, const void *b) {
    const struct row *first = a, *second = b;
    for (int i = 0; i < ROW_FIELDS; i++)
        if (first->fields[i] != second->fields[i]) return COMPARE(first->fields[i], second->fields[i]);
    return 0;
}

void extend_track(struct track *track, struct rows rows, uint32_t still) {
    SORT(rows.list, rows_by_fields);
    FOR_EACH (row, rows.list) row->first = still;
    size_t next = 0;
    FOR_EACH (old, track->open.list) {
        while (next < rows.list.count && rows_by_fields(&rows.list.items[next], old) < 0) next++;
        if (next < rows.list.count && rows_by_fields(&rows.list.items[next], old) == 0) {
            rows.list.items[next++].first = old->first;
        } else {
            old->end = still;
            PUSH(track->ended.list, *old);
        }
    }
    free(track->open.list.items);
    track->open = rows;
}

void thin_track(struct track *track, const uint32_t *kept_before) {
    size_t kept = 0;
    FOR_EACH (row, track->ended.list)
        if (kept_before[row->end] > kept_before[row->first]) track->ended.list.items[kept++] = *row;
    track->ended.list.count = kept;
}

void finish_track(struct track *track, uint32_t still_count) { extend_track(track, (struct rows){0}, still_count); }
