#include "cli/top_selection.h"

#include <limits.h>

static const struct site *selected_site(const struct top_view *view, const struct overview *overview) {
    const struct overview_row *row = &overview->rows.items[view->row];
    return view->site < row->sites[view->order].count ? row->sites[view->order].items[view->site].history->site : NULL;
}

static void move_by(struct top_view *view, const struct overview *overview, int lines) {
    int sites = (int)overview->rows.items[view->row].sites[view->order].count;
    if (view->shows_stack)
        view->first_stack_line = MAXIMUM(MINIMUM(view->first_stack_line, INT_MAX / 2) + lines, 0);
    else
        view->site = (size_t)MAXIMUM(MINIMUM((int)view->site + lines, sites - 1), 0);
}

static void show_list(struct top_view *view, size_t row, enum site_order order) {
    *view = (struct top_view){.row = row, .order = order, .problem = view->problem, .page = view->page};
}

void apply_key(struct top_view *view, const struct overview *overview, enum top_key key) {
    size_t rows = overview->rows.count;
    switch (key) {
    case TOP_UP: move_by(view, overview, -1); break;
    case TOP_DOWN: move_by(view, overview, 1); break;
    case TOP_PAGE_UP: move_by(view, overview, -view->page); break;
    case TOP_PAGE_DOWN: move_by(view, overview, view->page); break;
    case TOP_FIRST: move_by(view, overview, -INT_MAX / 2); break;
    case TOP_LAST: move_by(view, overview, INT_MAX / 2); break;
    case TOP_NEXT_ROW: show_list(view, (view->row + 1) % rows, view->order); break;
    case TOP_PREVIOUS_ROW: show_list(view, (view->row + rows - 1) % rows, view->order); break;
    case TOP_SORT: show_list(view, view->row, view->order == BY_SIZE ? BY_GROWTH : BY_SIZE); break;
    case TOP_OPEN:
        view->shows_stack = !view->shows_stack && selected_site(view, overview);
        view->first_stack_line = 0;
        break;
    case TOP_BACK: view->shows_stack = false; break;
    default: break;
    }
}

static bool is_same_row(const struct overview_row *old, const struct overview_row *row) {
    return strcmp(basename(old->process->path), basename(row->process->path)) == 0 &&
           old->process->header.start_time == row->process->header.start_time &&
           (!old->device || (row->device && old->device->index == row->device->index));
}

void carry_selection(struct top_view *view, const struct overview *from, const struct overview *to) {
    const struct overview_row *old = &from->rows.items[view->row];
    /* At the head of the list the selection stays put, so that the list does not scroll away by itself. */
    const struct site *site = view->site || view->shows_stack ? selected_site(view, from) : NULL;
    view->row = view->site = 0;
    FOR_EACH (row, to->rows) {
        if (!is_same_row(old, row)) continue;
        view->row = (size_t)(row - to->rows.items);
        FOR_EACH (each, row->sites[view->order]) {
            if (!site || strcmp(each->history->site->key, site->key) != 0) continue;
            view->site = (size_t)(each - row->sites[view->order].items);
            return;
        }
        break;
    }
    view->shows_stack = false;
}
