/* The frame's layout, with its title, ranks and keys. */
#include "render/top/top.h"

#include "base/duration.h"
#include "base/size.h"
#include "base/text.h"
#include "diagnose/report.h"

#include <inttypes.h>

enum { QUIET_AFTER_MS = 5000, CARD_LINES = 11, FEWEST_SITE_LINES = 4, TALL_HEIGHT = 16, PIPED_SITE_LINES = 12 };

void put_duration(struct terminal *terminal, enum style style, double milliseconds) {
    put(terminal, style, "%s", format_duration(milliseconds).text);
}

void put_time_left(struct terminal *terminal, enum style style, const struct forecast *forecast) {
    uint64_t steps = (uint64_t)(forecast->steps_left + 0.5);
    put(terminal, style, "%" PRIu64 " step%s (", steps, plural(steps));
    put_duration(terminal, style, forecast->ms_left);
    put(terminal, style, ")");
}

struct size_text growth_text(double per_step) {
    struct size_text text = {""};
    if (per_step > 0) snprintf(text.text, sizeof text.text, "+%.14s", SIZE((uint64_t)per_step));
    return text;
}

static void put_title(struct terminal *terminal, const struct overview *overview, const struct overview_row *row,
                      const char *problem) {
    const char *command = first_property(&row->process->catalog, PROPERTY_COMMAND);
    put(terminal, BOLD, "vramtrace top");
    if (problem) put(terminal, ALARM, "  not updating: %s", problem);
    if (!overview->is_live) put(terminal, BOLD, "  recording ended");
    if (overview->is_simulated) put(terminal, DIM, "  simulated GPU");
    size_t unread = row->run->files.left_out.count;
    if (unread) put(terminal, DIM, "  %zu file%s left out", unread, plural(unread));
    if (command) put(terminal, PLAIN, "  %s", command);
    end_line(terminal);
}

static void put_state(struct terminal *terminal, const struct overview *overview, const struct overview_row *row) {
    const struct process *process = row->process;
    uint64_t quiet = excess(overview->time, process->last_time);
    if (row->fatal) put(terminal, ALARM, "%s, ", row->fatal->is_error ? "CUDA error" : "out of memory");
    if (process->header.stopped) put(terminal, ALARM, "recording stopped, ");
    if (!row->is_live) {
        char *ending = describe_ending(process);
        put(terminal, ended_well(process) ? PLAIN : ALARM, "%s", ending);
        free(ending);
        return;
    }
    put(terminal, PLAIN, "%s", process->is_alive ? "running" : "no end yet");
    if (quiet >= QUIET_AFTER_MS) {
        put(terminal, PLAIN, ", quiet for ");
        put_duration(terminal, PLAIN, (double)quiet);
    } else if (row->forecast.will_fill) {
        put(terminal, ALARM, ", full in ");
        put_duration(terminal, ALARM, row->forecast.ms_left);
    }
}

/* A selection past the end marks none. */
static void put_ranks(struct terminal *terminal, const struct overview *overview, size_t selected, size_t shown,
                      bool has_heading) {
    int name_width = 0;
    FOR_EACH (row, overview->rows) {
        char *name = describe_process(row->run, row->process);
        RAISE(name_width, text_width(name));
        free(name);
    }
    bool has_growth = terminal->width >= name_width + 50, has_peak = terminal->width >= name_width + 80;
    size_t count = overview->rows.count, first = MINIMUM(excess(selected, shown / 2), count - shown);
    if (has_heading) {
        put(terminal, DIM, "  %-*s GPU %9s", name_width, "process", "held");
        if (has_peak) put(terminal, DIM, " %9s %7s", "peak use", "step");
        if (has_growth) put(terminal, DIM, " %10s", "a step");
        put(terminal, DIM, "  state");
        if (shown < count) put(terminal, DIM, "  (row %zu of %zu)", selected + 1, count);
        end_line(terminal);
    }
    for (size_t i = first; i < first + shown; i++) {
        const struct overview_row *row = &overview->rows.items[i];
        enum style style = i == selected ? BOLD : PLAIN;
        char *name = describe_process(row->run, row->process);
        put(terminal, style, "%s %s%*s", i == selected ? "*" : " ", name, name_width - text_width(name), "");
        free(name);
        if (row->device) {
            put(terminal, style, " %3u %9s", row->device->index, SIZE(own_bytes(row->state->ledger)));
            if (has_peak) put(terminal, style, " %9s %7" PRIu64, SIZE(row->device->peak_in_use), row->device->end.step);
            if (has_growth) put(terminal, style, " %10s", growth_text(row->forecast.per_step).text);
        } else {
            put(terminal, style, " %3s %9s%*s", "-", "-", has_peak * 18 + has_growth * 11, "");
        }
        put(terminal, PLAIN, "  ");
        put_state(terminal, overview, row);
        end_line(terminal);
    }
}

static void put_keys(struct terminal *terminal, const struct overview *overview, const struct top_view *view) {
    const char *up_down = terminal->has_blocks ? "↑↓" : "j/k";
    const char *keys[][2] = {{"q", "quit"},
                             {view->shows_stack ? "Esc" : "Enter", view->shows_stack ? "back" : "stack"},
                             {"s", view->shows_stack        ? NULL
                                   : view->order == BY_SIZE ? "sort by growth"
                                                            : "sort by size"},
                             {"Tab", view->shows_stack || overview->rows.count == 1 ? NULL : "next rank"},
                             {up_down, view->shows_stack ? "scroll" : "site"},
                             {"PgUp/PgDn", "page"}};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        if (!keys[i][1]) continue;
        if (i && terminal->column + text_width(keys[i][0]) + 1 + text_width(keys[i][1]) > terminal->width) continue;
        put(terminal, BOLD, "%s", keys[i][0]);
        put(terminal, PLAIN, " %s  ", keys[i][1]);
    }
}

void render_top(struct terminal *terminal, int height, const struct overview *overview, struct top_view *view) {
    const struct overview_row *row = &overview->rows.items[view->row];
    int keys_line = height - 1;
    bool is_tall = height >= TALL_HEIGHT;
    if (is_tall || (view->problem && keys_line > 1)) put_title(terminal, overview, row, view->problem);
    size_t ranks = view->shows_stack ? 1 : MINIMUM(overview->rows.count, (size_t)MAXIMUM(height / 4, 1));
    if (keys_line > 0) put_ranks(terminal, overview, view->row, ranks, is_tall);
    if (is_tall) end_line(terminal);
    if (view->shows_stack) {
        render_top_stack(terminal, keys_line - terminal->line, row, view);
    } else if (row->device) {
        render_top_card(terminal, MINIMUM(keys_line - terminal->line - FEWEST_SITE_LINES, CARD_LINES), row);
        render_top_sites(terminal, keys_line - terminal->line, row, view);
    }
    while (terminal->line < keys_line) end_line(terminal);
    put_keys(terminal, overview, view);
}

void render_top_once(struct terminal *terminal, const struct overview *overview, enum site_order order) {
    put_title(terminal, overview, overview->rows.items, NULL);
    put_ranks(terminal, overview, SIZE_MAX, overview->rows.count, true);
    FOR_EACH (row, overview->rows) {
        if (!row->device) continue;
        end_line(terminal);
        render_top_card(terminal, CARD_LINES, row);
        render_top_sites(terminal, PIPED_SITE_LINES, row, &(struct top_view){.site = SIZE_MAX, .order = order});
    }
}
