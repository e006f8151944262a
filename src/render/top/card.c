/* The selected row's card: its ledger, its timeline, and when it will be full. */
#include "render/top/top.h"

enum { BAR_CELLS = 10, CHART_COLUMN = 40, SIDE_BY_SIDE_WIDTH = 64, FEWEST_CHART_LINES = 4 };

static void put_ledger_row(struct terminal *terminal, const struct overview_row *row, enum ledger_row kind) {
    static const char *const labels[LEDGER_ROWS] = {
        "tensors", "cached", "outside PyTorch", "CUDA context", "other processes", "unattributed", "free"};
    uint64_t bytes = row->state->ledger[kind];
    const char *label = kind == ROW_OUTSIDE && !row->device->has_blocks  ? "allocations"
                        : kind == ROW_FREE && !row->state->card.was_seen ? "free, at most"
                                                                         : labels[kind];
    put(terminal, PLAIN, "  %-15s %9s ", label, SIZE(bytes));
    put_bar(terminal, bytes, row->device->total, BAR_CELLS);
}

/* One of the chart's lines, counted from the bottom. Together they span the peak, so that a slow rise shows. */
static void put_chart_band(struct terminal *terminal, const struct device *device, int band, int bands) {
    uint64_t points[TIMELINE_POINTS], span = device->peak_in_use / (uint64_t)bands;
    for (size_t i = 0; i < TIMELINE_POINTS; i++) points[i] = excess(device->in_use.points[i], span * (uint64_t)band);
    put(terminal, DIM, "%s", terminal->has_blocks ? "│" : "|");
    put_sparkline(terminal, points, TIMELINE_POINTS, span,
                  MAXIMUM(MINIMUM(terminal->width - terminal->column - 1, TIMELINE_POINTS), 0));
}

static void put_heading(struct terminal *terminal, const struct overview_row *row, bool has_chart_beside) {
    const struct device *device = row->device;
    put(terminal, BOLD, "GPU %u (%s) %s", device->index, SIZE(device->total),
        row->state == &device->end    ? (row->is_live ? "now" : "at the end")
        : row->state == &device->peak ? "at the peak"
                                      : "at the failure");
    if (row->run->processes.count > 1 && row->process->rank >= 0)
        put(terminal, BOLD, ", rank %d", row->process->rank);
    else if (row->run->processes.count > 1)
        put(terminal, BOLD, ", pid %u", row->process->header.pid);
    if (has_chart_beside) {
        pad_to(terminal, CHART_COLUMN);
        put(terminal, DIM, "in use over ");
        put_duration(terminal, DIM, (double)excess(row->process->last_time, row->process->header.start_time));
        put(terminal, DIM, ", peak %s", SIZE(device->peak_in_use));
    }
    end_line(terminal);
}

static void put_forecast(struct terminal *terminal, const struct forecast *forecast) {
    if (forecast->will_fill) {
        put(terminal, ALARM, "Full in about ");
        put_time_left(terminal, ALARM, forecast);
        put(terminal, PLAIN, ", at %s a step", growth_text(forecast->per_step).text);
    } else if (forecast->per_step > 0) {
        put(terminal, PLAIN, "It grew by %s a step.", SIZE((uint64_t)forecast->per_step));
    } else {
        put(terminal, DIM, "No steady growth seen.");
    }
    end_line(terminal);
}

void render_top_card(struct terminal *terminal, int lines, const struct overview_row *row) {
    enum ledger_row kinds[LEDGER_ROWS];
    int count = 0, end = terminal->line + lines;
    for (enum ledger_row kind = 0; kind < LEDGER_ROWS; kind++)
        if (row->state->ledger[kind] || kind == ROW_FREE) kinds[count++] = kind;
    bool is_beside = terminal->width >= SIDE_BY_SIDE_WIDTH;
    int body = is_beside ? MAXIMUM(count, FEWEST_CHART_LINES) : count;
    /* A part of the ledger would not sum to the card, so it is all or nothing. */
    bool has_ledger = body + 2 <= lines;
    if (has_ledger) put_heading(terminal, row, is_beside);
    for (int i = 0; has_ledger && i < body; i++) {
        if (i < count) put_ledger_row(terminal, row, kinds[i]);
        if (is_beside) {
            pad_to(terminal, CHART_COLUMN);
            put_chart_band(terminal, row->device, body - 1 - i, body);
        }
        end_line(terminal);
    }
    if (!(has_ledger && is_beside) && terminal->line + 2 <= end) {
        put(terminal, PLAIN, "  in use ");
        put_chart_band(terminal, row->device, 0, 1);
        end_line(terminal);
    }
    if (terminal->line < end) put_forecast(terminal, &row->forecast);
    if (terminal->line < end) end_line(terminal);
}
