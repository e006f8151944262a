#include "views/overview.h"

#include "base/system.h"
#include "passes/growth.h"
#include "run/outcome.h"

/* One on another machine or in a container cannot be checked, and counts as running until its trace ends. */
static bool is_live(const struct process *process) {
    return process->header.end.how == ENDING_UNKNOWN && (process->is_alive || process->header.pid_space != pid_space());
}

static const struct card_state *state_to_show(const struct overview_row *row) {
    if (row->is_live) return &row->device->end;
    if (row->device->moment.is_taken) return &row->device->moment;
    /* A job frees its memory on its way out, as Python does even after Ctrl-C. */
    uint32_t how = row->process->header.end.how;
    return how == ENDING_EXIT || how == ENDING_QUICK_EXIT || how == ENDING_SIGNAL ? &row->device->peak
                                                                                  : &row->device->end;
}

static uint64_t room_at_step_peak(const struct device *device) {
    const uint64_t *ledger = device->end.ledger;
    uint64_t in_use = ledger[ROW_TENSORS] + ledger[ROW_OUTSIDE], peak = in_use;
    /* The last step may not have reached its height yet. */
    for (size_t i = excess(device->steps.count, 2); i < device->steps.count; i++)
        RAISE(peak, device->steps.items[i].peak);
    return excess(in_use + ledger[ROW_CACHED] + ledger[ROW_FREE], peak);
}

static double ms_per_step(const struct device *device, uint64_t last_steps) {
    const struct step_sample *last = &LAST(device->steps), *first = last - 1;
    while (first > device->steps.items && last->step - first->step < last_steps) first--;
    return (double)excess(last->time, first->time) / (double)(last->step - first->step);
}

static void look_ahead(struct forecast *forecast, const struct overview_row *row, double others_per_ms) {
    forecast->will_fill = forecast->per_step > 0 && row->is_live && !row->fatal && !row->process->header.stopped;
    if (!forecast->will_fill) return;
    forecast->steps_left = (double)row->room / (forecast->per_step + others_per_ms * forecast->step_ms);
    forecast->ms_left = forecast->steps_left * forecast->step_ms;
}

static int largest_first(const void *a, const void *b) {
    const struct overview_site *first = a, *second = b;
    int order = COMPARE(second->bytes, first->bytes);
    if (!order) order = COMPARE(second->history->peak, first->history->peak);
    return order ? order : COMPARE(first->history->site->index, second->history->site->index);
}

static int fastest_first(const void *a, const void *b) {
    const struct overview_site *first = a, *second = b;
    int order = COMPARE(second->forecast.per_step, first->forecast.per_step);
    return order ? order : largest_first(a, b);
}

static void add_sites(struct overview_row *row) {
    const struct device *device = row->device;
    struct overview_site *of_site = allocate(row->process->places.sites.count, sizeof *of_site);
    FOR_EACH (usage, row->state->by_site)
        if (usage->bytes)
            of_site[usage->site->index] =
                (struct overview_site){.bytes = usage->bytes, .count = usage->count, .stack = usage->stack};

    struct growth growth = measure_growth(device);
    FOR_EACH (growing, growth.sites) {
        struct forecast *forecast = &of_site[growing->history->site->index].forecast;
        forecast->per_step = (double)growing->grown / (double)growing->steps;
        forecast->step_ms = ms_per_step(device, growing->steps);
        look_ahead(forecast, row, 0);
        if (growing == growth.sites.items) row->forecast.step_ms = forecast->step_ms;
    }
    row->forecast.per_step = growth.per_step;
    free(growth.sites.items);

    FOR_EACH (history, device->histories) {
        struct overview_site site = of_site[(*history)->site->index];
        site.history = *history;
        if (!site.bytes) site.stack = (*history)->stack;
        for (int order = 0; order < SITE_ORDERS; order++) PUSH(row->sites[order], site);
    }
    free(of_site);
    SORT(row->sites[BY_SIZE], largest_first);
    SORT(row->sites[BY_GROWTH], fastest_first);
}

static void add_process_row(struct overview *overview, const struct run *run, const struct process *process,
                            const struct device *device) {
    struct overview_row row = {run, process, device, .fatal = fatal_incident(process), .is_live = is_live(process)};
    if (device) {
        row.state = state_to_show(&row);
        row.room = room_at_step_peak(device);
        add_sites(&row);
    }
    overview->is_live |= row.is_live;
    PUSH(overview->rows, row);
}

static double neighbours_growth_per_ms(const struct overview *overview, const struct overview_row *row) {
    double per_ms = 0;
    FOR_EACH (other, overview->rows)
        if (other != row && other->is_live && other->forecast.step_ms > 0 &&
            is_same_card(row->process, row->device, other->process, other->device))
            per_ms += other->forecast.per_step / other->forecast.step_ms;
    return per_ms;
}

static int by_host_rank_and_card(const void *a, const void *b) {
    const struct overview_row *first = a, *second = b;
    int order = strverscmp(first->process->header.host, second->process->header.host);
    if (!order) order = COMPARE(first->process->rank, second->process->rank);
    if (!order) order = strverscmp(first->process->path, second->process->path);
    return order || !first->device || !second->device ? order : COMPARE(first->device->index, second->device->index);
}

char *load_overview(struct overview *overview, const struct run_options *options, size_t count) {
    *overview = (struct overview){.time = wall_clock_ms()};
    for (size_t i = 0; i < count; i++) {
        struct run *run = NEW(struct run);
        PUSH(overview->runs, run);
        char *problem = load_run(run, &options[i]);
        if (problem) return problem;
        overview->is_simulated |= is_simulated(run);
        FOR_EACH (process, run->processes) {
            FOR_EACH_DEVICE (device, *process) add_process_row(overview, run, *process, device);
            if (!count_devices(*process)) add_process_row(overview, run, *process, NULL);
        }
    }
    SORT(overview->rows, by_host_rank_and_card);
    FOR_EACH (row, overview->rows)
        if (row->device) look_ahead(&row->forecast, row, neighbours_growth_per_ms(overview, row));
    return NULL;
}

void free_overview(struct overview *overview) {
    FOR_EACH (row, overview->rows)
        for (int order = 0; order < SITE_ORDERS; order++) free(row->sites[order].items);
    FOR_EACH (run, overview->runs) {
        free_run(*run);
        free(*run);
    }
    free(overview->rows.items);
    free(overview->runs.items);
    *overview = (struct overview){0};
}
