/* One card as one process held it: the ledger, the largest sites, the peak and the cache. */
#include "base/size.h"
#include "base/text.h"
#include "render/text/text.h"
#include "views/site_shapes.h"

#include <inttypes.h>

enum {
    BAR_CELLS = 24,
    SPARK_CELLS = 20,
    MAP_CELLS = 32,
    USUAL_SITES = 5,
    USUAL_PEAK_SITES = 3,
    USUAL_SEGMENTS = 3,
    WIDEST_NAME = 36
};

struct view {
    struct terminal *terminal;
    const struct process *process;
    const struct device *device;
    const struct card_state *state;
    const char *when;
    size_t points; /* of the timelines, which stop at a failure: what follows is the job letting go */
    bool is_full;
    bool is_wide; /* enough for timelines beside the figures */
};

static void put_ledger_row(const struct view *view, enum ledger_row row, const char *label, const char *remark) {
    struct terminal *terminal = view->terminal;
    uint64_t bytes = view->state->ledger[row];
    if ((!bytes && row != ROW_FREE) || !is_row_known(view->device, view->state, row)) return;
    put(terminal, PLAIN, "  %-17s %9s  ", label, SIZE(bytes));
    put_bar(terminal, bytes, view->device->total, MINIMUM(BAR_CELLS, terminal->width - terminal->column));
    if (remark && terminal->column + 2 + text_width(remark) <= terminal->width) put(terminal, DIM, "  %s", remark);
    end_line(terminal);
}

static void render_ledger(const struct view *view, const char *owner) {
    struct terminal *terminal = view->terminal;
    const struct device *device = view->device;
    const struct card_state *state = view->state;
    char *heading = format_text("GPU %u %s%s%s", device->index, view->when, owner ? ", " : "", owner ? owner : "");
    end_line(terminal);
    put(terminal, BOLD, "%s", heading);
    free(heading);
    if (*device->name && terminal->column + 2 + text_width(device->name) <= terminal->width)
        put(terminal, DIM, "  %s", device->name);
    end_line(terminal);

    put_ledger_row(view, ROW_TENSORS, "tensors", NULL);
    put_ledger_row(view, ROW_CACHED, "cached", NULL);
    put_ledger_row(view, ROW_OUTSIDE, device->has_blocks ? "outside PyTorch" : "allocations", NULL);
    put_ledger_row(view, ROW_CONTEXT, "CUDA context", "inferred");
    put_ledger_row(view, ROW_OTHER_PROCESSES, "other processes",
                   state->card.others_are_inferred         ? "inferred"
                   : state->card.time + 1000 < state->time ? "when last seen"
                                                           : NULL);
    put_ledger_row(view, ROW_UNATTRIBUTED, "unattributed", unattributed_remark(&state->card, device->traits));
    put_ledger_row(view, ROW_FREE, "free", state->card.was_seen ? NULL : "at most: the card could not be read");
}

static void put_origin(const struct view *view, uint32_t stack, enum category category) {
    const struct place *place = place_of(view->process, stack);
    const struct site *site = place->site;
    char *caller = site->caller.line ? format_text("from %s:%d", site->caller_file, site->caller.line) : NULL;
    struct site_shapes shapes = find_site_shapes(view->process, site);
    struct shape_text shape = format_shape(&shapes.items[0].most, &shapes.items[0].least);
    const char *parts[] = {caller,
                           place->label,
                           category == CATEGORY_OTHER || (!view->device->has_blocks && !place->is_marked)
                               ? NULL
                               : category_names[category],
                           place->is_compiled ? "compiled" : NULL,
                           place->module_path && *place->module_path ? place->module_path : place->module_class,
                           shapes.count && category != CATEGORY_WEIGHTS ? shape.text : NULL,
                           category == CATEGORY_WEIGHTS ? NULL
                           : place->node                ? place->node
                                                        : place->operation,
                           !view->device->has_blocks && site->at.line ? site->at.function : NULL};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        if (parts[i] && *parts[i] &&
            (view->is_full || view->terminal->column + 2 + text_width(parts[i]) <= view->terminal->width))
            put(view->terminal, DIM, "  %s", parts[i]);
    free(caller);
    end_line(view->terminal);
}

static bool shows_timelines(const struct view *view) { return view->is_wide && !lacks_history(view->process); }

static void put_site_row(const struct view *view, const struct site_history *history, const struct site_usage *usage,
                         int name_width) {
    struct terminal *terminal = view->terminal;
    put(terminal, PLAIN, "  %9s %6" PRIu64 "  ", SIZE(usage ? usage->bytes : 0), usage ? usage->count : 0);
    if (shows_timelines(view)) {
        put(terminal, PLAIN, "%9s  ", SIZE(history->peak));
        put_sparkline(terminal, history->timeline.points, view->points, history->peak, SPARK_CELLS / 2);
        put(terminal, PLAIN, "  ");
    }
    put(terminal, CODE, "%s%*s", history->site->name, MAXIMUM(name_width - text_width(history->site->name), 0), "");
    uint32_t stack = usage ? usage->stack : history->stack;
    put_origin(view, stack, usage ? main_category(usage->by_category) : place_of(view->process, stack)->category);
}

static void render_largest_sites(const struct view *view) {
    struct terminal *terminal = view->terminal;
    const struct card_state *state = view->state;
    size_t live = 0;
    int name_width = 0;
    while (live < state->by_site.count && state->by_site.items[live].bytes) live++;
    size_t shown = view->is_full ? live : MINIMUM(live, USUAL_SITES);
    if (!shown && !(view->is_full && view->device->histories.count)) return;
    for (size_t i = 0; i < shown; i++)
        RAISE(name_width, MINIMUM(text_width(state->by_site.items[i].site->name), WIDEST_NAME));

    end_line(terminal);
    put(terminal, BOLD, "%s %s", view->is_full ? "Every site" : "Largest holders", view->when);
    end_line(terminal);
    put(terminal, DIM, "  %9s %6s  %s%s", "live", "count", shows_timelines(view) ? " own peak  over time   " : "",
        "line");
    end_line(terminal);
    bool *is_shown = allocate(view->process->places.sites.count, sizeof *is_shown);
    for (size_t i = 0; i < shown; i++) {
        const struct site_usage *usage = &state->by_site.items[i];
        put_site_row(view, view->device->history_of_site[usage->site->index], usage, name_width);
        is_shown[usage->site->index] = true;
    }
    FOR_EACH (history, view->device->histories)
        if (view->is_full && !is_shown[(*history)->site->index]) put_site_row(view, *history, NULL, name_width);
    free(is_shown);
    if (shown == live) return;
    put(terminal, DIM, "  and %zu more line%s", live - shown, plural(live - shown));
    end_line(terminal);
}

static void render_peak(const struct view *view) {
    struct terminal *terminal = view->terminal;
    const struct device *device = view->device;
    if (!device->peak_in_use || lacks_history(view->process)) return;
    end_line(terminal);
    put(terminal, BOLD, "Peak usage");
    put(terminal, PLAIN, "  %s", SIZE(device->peak_in_use));
    if (device->peak.is_model_step) put(terminal, PLAIN, " in step %" PRIu64, device->peak.step);
    if (device->has_blocks && view->is_wide && device->peak_in_use > device->peak_reserved)
        put(terminal, PLAIN, ", %s of it outside PyTorch", SIZE(device->peak.ledger[ROW_OUTSIDE]));
    else if (device->has_blocks && view->is_wide)
        put(terminal, PLAIN, ", %s reserved", SIZE(device->peak_reserved));
    if (terminal->column + 2 + SPARK_CELLS <= terminal->width) {
        put(terminal, PLAIN, "  ");
        put_sparkline(terminal, device->in_use.points, view->points, device->total, SPARK_CELLS);
    }
    end_line(terminal);
    if (view->state == &device->peak) return;
    char *holders = NULL;
    for (size_t i = 0; i < device->peak.by_site.count && i < USUAL_PEAK_SITES && device->peak.by_site.items[i].bytes;
         i++)
        append_text(&holders, "%s%s (%s)", i ? ", " : "held by ", device->peak.by_site.items[i].site->name,
                    SIZE(device->peak.by_site.items[i].bytes));
    put(terminal, PLAIN, "  ");
    put_wrapped(terminal, PLAIN, 2, holders ? holders : "");
    free(holders);
}

static void put_segment(const struct view *view, const struct segment *segment) {
    struct terminal *terminal = view->terminal;
    const struct block *blocks = view->state->blocks.items;
    uint64_t cells = view->is_wide ? MAP_CELLS : MAP_CELLS / 4;
    put(terminal, PLAIN, "  %9s  ", SIZE(segment->size));
    for (uint64_t cell = 0; cell < cells; cell++) {
        uint64_t from = segment->address + segment->size / cells * cell, to = from + segment->size / cells, used = 0;
        for (size_t i = segment->first_block; i < segment->first_block + segment->block_count; i++)
            used += excess(MINIMUM(to, blocks[i].address + blocks[i].size), MAXIMUM(from, blocks[i].address));
        put_shade(terminal, used, to - from);
    }
    put(terminal, PLAIN, " %9s free", SIZE(segment->free));
    const char *pin = segment->free && segment->pinned_by ? segment->pinned_by->name : NULL;
    if (pin && (view->is_full || terminal->column + 12 + text_width(pin) <= terminal->width))
        put(terminal, PLAIN, ", pinned by %s", pin);
    end_line(terminal);
}

static int most_free_first(const void *a, const void *b) {
    const struct segment *first = *(const struct segment *const *)a, *second = *(const struct segment *const *)b;
    return first->free != second->free ? COMPARE(second->free, first->free) : COMPARE(first, second);
}

static void render_fragmentation(const struct view *view) {
    struct terminal *terminal = view->terminal;
    const struct card_state *state = view->state;
    if (!state->segments.count) return;
    char *text = format_text("%s free in %zu segment%s, largest free piece %s", SIZE(state->cached_free),
                             state->segments.count, plural(state->segments.count), SIZE(state->largest_free));
    if (state->awaiting_streams) append_text(&text, "; %s more waits for other streams", SIZE(state->awaiting_streams));
    end_line(terminal);
    put(terminal, BOLD, "Fragmentation  ");
    put_wrapped(terminal, PLAIN, 2, text);
    free(text);

    ARRAY(const struct segment *) order = {0};
    FOR_EACH (segment, state->segments)
        if (segment->free) PUSH(order, segment);
    SORT(order, most_free_first);
    for (size_t i = 0; i < order.count && (view->is_full || i < USUAL_SEGMENTS); i++) put_segment(view, order.items[i]);
    free(order.items);
}

void render_device(struct terminal *terminal, const struct report *report, const struct process *process,
                   const struct device *device, enum detail detail) {
    const struct run *run = &report->run;
    const struct card_state *state = shown_state(device);
    struct view view = {
        terminal, process, device, state, .is_full = detail == DETAIL_FULL, .is_wide = terminal->width >= 72};
    bool stops =
        state == &device->moment && run->outcome == OUTCOME_FAILURE && device->peak_position <= state->position;
    view.points = stops ? state->point + 1 : TIMELINE_POINTS;
    view.when = lacks_history(process)   ? "at the dump"
                : state == &device->end  ? "at the end"
                : state == &device->peak ? "at the peak"
                : run->is_requested      ? "now"
                                         : "at the failure";
    char *owner = run->processes.count > 1 || run->outlines.count ? describe_process(run, process) : NULL;
    render_ledger(&view, owner);
    free(owner);
    if (device == run->device) render_shares(terminal, report);
    render_largest_sites(&view);
    render_names(terminal, named_state(device), view.is_full);
    render_peak(&view);
    render_fragmentation(&view);
}
