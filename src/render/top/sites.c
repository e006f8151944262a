/* The selected row's call sites. */
#include "render/top/top.h"

#include <inttypes.h>

enum { SPARK_CELLS = 10, WIDTH_FOR_GROWTH = 36, WIDTH_FOR_COUNT = 60, WIDTH_FOR_TIMELINE = 96 };

static void put_heading(struct terminal *terminal, const struct top_view *view, size_t count, size_t shown) {
    put(terminal, view->order == BY_SIZE ? BOLD : DIM, "  %9s", "live");
    if (terminal->width >= WIDTH_FOR_COUNT) put(terminal, DIM, " %6s", "count");
    if (terminal->width >= WIDTH_FOR_GROWTH) put(terminal, view->order == BY_GROWTH ? BOLD : DIM, " %10s", "a step");
    if (terminal->width >= WIDTH_FOR_TIMELINE) put(terminal, DIM, "  %-*s", SPARK_CELLS, "over time");
    put(terminal, BOLD, "  sites by %s", view->order == BY_SIZE ? "size" : "growth");
    if (shown < count)
        put(terminal, DIM, "  (%d-%zu of %zu)", view->first_site + 1, (size_t)view->first_site + shown, count);
    end_line(terminal);
}

static void put_site(struct terminal *terminal, const struct overview_row *row, const struct overview_site *site,
                     bool is_selected) {
    enum style style = is_selected ? SELECTED : PLAIN;
    const struct site_history *history = site->history;
    put(terminal, style, "%s %9s", is_selected ? ">" : " ", SIZE(site->bytes));
    if (terminal->width >= WIDTH_FOR_COUNT) put(terminal, style, " %6" PRIu64, site->count);
    if (terminal->width >= WIDTH_FOR_GROWTH) put(terminal, style, " %10s", growth_text(site->forecast.per_step).text);
    if (terminal->width >= WIDTH_FOR_TIMELINE) {
        put(terminal, PLAIN, "  ");
        put_sparkline(terminal, history->timeline.points, TIMELINE_POINTS, history->peak, SPARK_CELLS);
    }
    put(terminal, PLAIN, "  ");
    put(terminal, CODE, "%s", history->site->name);
    if (site->forecast.will_fill) {
        put(terminal, ALARM, "  fills it in ");
        put_time_left(terminal, ALARM, &site->forecast);
    }
    const struct place *place = place_of(row->process, site->stack);
    const struct location *caller = &history->site->caller;
    if (caller->line) put(terminal, DIM, "  from %s:%d", basename(caller->file), caller->line);
    const char *parts[] = {place->label, place->module_class, place->node ? place->node : place->operation};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        if (parts[i] && *parts[i] && terminal->column + 2 + text_width(parts[i]) <= terminal->width)
            put(terminal, DIM, "  %s", parts[i]);
    end_line(terminal);
}

void render_top_sites(struct terminal *terminal, int lines, const struct overview_row *row, struct top_view *view) {
    if (lines <= 0) return;
    int count = (int)row->sites[view->order].count;
    view->page = MAXIMUM(lines - 1, 1);
    int shown = MINIMUM(count, view->page);
    if (view->site < (size_t)count)
        view->first_site = MAXIMUM(MINIMUM(view->first_site, (int)view->site), (int)view->site - shown + 1);
    view->first_site = MINIMUM(view->first_site, count - shown);
    if (lines > 1) put_heading(terminal, view, (size_t)count, (size_t)shown);
    for (int i = view->first_site; i < view->first_site + shown; i++)
        put_site(terminal, row, &row->sites[view->order].items[i], (size_t)i == view->site);
}
