#include "views/chart.h"

#include "passes/playback.h"

/* For all charts together. The rows come to about 6.5 MB of JSON. */
enum {
    INSTANT_BUDGET = 6000,
    BAND_BUDGET = 70000,
    HELD_BUDGET = 70000,
    LAYOUT_BUDGET = 50000,
    BLOCK_VISIT_BUDGET = 12000000
};
enum {
    RANK_OF_FAILURES = 12,
    RANK_ALWAYS_KEPT = 13,
    INSTANTS_IN_A_BUDGET = 6,
    FEWEST_ROWS = 16,
    BANDS_IN_AN_INSTANT = 48
};

static size_t budget(const struct chart *chart, size_t whole) { return (size_t)(chart->share * (double)whole); }

static size_t instant_limit(const struct chart *chart, size_t whole) {
    return MAXIMUM(budget(chart, whole) / INSTANTS_IN_A_BUDGET, (size_t)FEWEST_ROWS);
}

static void rank_local_peaks(struct chart *chart) {
    const struct local_peaks *local_peaks = &chart->device->local_peaks;
    for (const struct local_peak *local_peak = local_peaks->items; local_peak < local_peaks->items + local_peaks->count;
         local_peak++)
        PUSH(chart->instants, (struct instant){.position = local_peak->position,
                                               .in_use = local_peak->in_use,
                                               .reserved = local_peak->reserved});
    struct instant *instants = chart->instants.items;
    for (size_t rank = 1, span = 2; span <= MAX_LOCAL_PEAKS; rank++, span *= 2) {
        for (size_t start = 0; start < chart->instants.count; start += span) {
            size_t highest = start;
            for (size_t i = start; i < start + span && i < chart->instants.count; i++)
                if (instants[i].in_use > instants[highest].in_use) highest = i;
            instants[highest].rank = (unsigned)rank;
        }
    }
}

static struct instant *add_landmark(struct chart *chart, uint64_t position, unsigned rank) {
    size_t at = 0;
    while (at < chart->instants.count && chart->instants.items[at].position < position) at++;
    if (at == chart->instants.count || chart->instants.items[at].position != position) {
        PUSH(chart->instants, (struct instant){0});
        struct instant *instants = chart->instants.items;
        memmove(instants + at + 1, instants + at, (chart->instants.count - 1 - at) * sizeof *instants);
        instants[at] = (struct instant){.position = position};
    }
    RAISE(chart->instants.items[at].rank, rank);
    return &chart->instants.items[at];
}

static size_t count_ranked(const struct chart *chart, unsigned rank) {
    size_t count = 0;
    FOR_EACH (instant, chart->instants) count += instant->rank >= rank;
    return count;
}

static void plan_instants(struct chart *chart) {
    const struct device *device = chart->device;
    chart->stand_ins = find_stand_ins(&chart->process->places);
    rank_local_peaks(chart);
    FOR_EACH (incident, chart->process->incidents)
        if (!incident->is_error && incident->device == (int)device->index &&
            !is_summed_up(chart->process, incident->position))
            add_landmark(chart, incident->position, RANK_OF_FAILURES)->failure = incident;
    const struct step_sample *sample = device->steps.items;
    FOR_EACH (instant, chart->instants) {
        if (!device->steps.count || !is_summed_up(chart->process, instant->position)) continue;
        while (sample < &LAST(device->steps) && sample->position < instant->position) sample++;
        instant->sample = sample;
    }
    struct instant *peak = add_landmark(chart, device->peak.position, RANK_ALWAYS_KEPT);
    peak->is_peak = true;
    peak->taken = &device->peak;
    struct instant *shown = add_landmark(chart, shown_state(device)->position, RANK_ALWAYS_KEPT);
    shown->is_shown = true;
    shown->taken = shown_state(device);
    while (chart->band_rank < RANK_OF_FAILURES && count_ranked(chart, chart->band_rank) > budget(chart, INSTANT_BUDGET))
        chart->band_rank++;
}

/* A new array, one longer than the instants. */
static uint32_t *ranked_before(const struct chart *chart, unsigned rank) {
    uint32_t *before = allocate(chart->instants.count + 1, sizeof *before);
    for (size_t i = 0; i < chart->instants.count; i++)
        before[i + 1] = before[i] + (chart->instants.items[i].rank >= rank);
    return before;
}

static void thin(struct chart *chart) {
    RAISE(chart->held_rank, chart->band_rank);
    RAISE(chart->layout_rank, chart->band_rank);
    uint32_t *bands = ranked_before(chart, chart->band_rank);
    uint32_t *held = ranked_before(chart, chart->held_rank), *layout = ranked_before(chart, chart->layout_rank);
    thin_spans(&chart->bands, bands);
    thin_spans(&chart->held, held);
    thin_spans(&chart->segments, layout);
    thin_spans(&chart->pieces, layout);
    free(bands);
    free(held);
    free(layout);
}

static void keep_to_budget(struct chart *chart, size_t live_blocks) {
    while (chart->band_rank < RANK_ALWAYS_KEPT &&
           (count_spans(&chart->bands) > budget(chart, BAND_BUDGET) ||
            live_blocks * (chart->instants.count >> chart->band_rank) > budget(chart, BLOCK_VISIT_BUDGET))) {
        chart->band_rank++;
        thin(chart);
    }
    while (chart->held_rank < RANK_ALWAYS_KEPT && count_spans(&chart->held) > budget(chart, HELD_BUDGET)) {
        chart->held_rank++;
        thin(chart);
    }
    while (chart->layout_rank < RANK_ALWAYS_KEPT &&
           count_spans(&chart->segments) + count_spans(&chart->pieces) > budget(chart, LAYOUT_BUDGET)) {
        chart->layout_rank++;
        thin(chart);
    }
}

/* The turns of a loop that builds the model are no steps, in a job that has real ones. */
static uint64_t step_number(const struct chart *chart, uint64_t number, bool is_model_step) {
    bool has_model_steps = is_model_step || chart->device->moment.is_model_step;
    FOR_EACH (sample, chart->device->steps) has_model_steps |= sample->is_model_step;
    return is_model_step || !has_model_steps ? number : 0;
}

static void record_instant(struct chart *chart, uint32_t index, const struct card_state *state) {
    struct instant *instant = &chart->instants.items[index];
    instant->time = state->time;
    instant->step = step_number(chart, state->step, state->is_model_step);
    instant->in_use = 0;
    FOR_EACH (usage, state->by_site) instant->in_use += usage->bytes;
    RAISE(instant->reserved, instant->in_use + state->cached_free + state->awaiting_streams + state->pool_idle);
    instant->cached_free = state->cached_free;
    instant->largest_free = state->largest_free;
    instant->segment_count = state->segments.count;
    extend_spans(&chart->bands, held_rows(state, chart->stand_ins, BANDS_IN_AN_INSTANT), index);
    if (instant->rank >= chart->held_rank)
        extend_spans(&chart->held, held_rows(state, NULL, instant_limit(chart, HELD_BUDGET)), index);
    if (instant->rank >= chart->layout_rank) {
        struct rows segments = {0}, pieces = {0};
        layout_rows(state, instant_limit(chart, LAYOUT_BUDGET), &segments, &pieces);
        extend_spans(&chart->segments, segments, index);
        extend_spans(&chart->pieces, pieces, index);
    }
    keep_to_budget(chart, state->blocks.count + state->direct.count);
}

/* A step's sample has what each site held as the step began, but of the rest of the step only its peak. */
static void record_sample(struct chart *chart, uint32_t index) {
    struct instant *instant = &chart->instants.items[index];
    const struct step_sample *sample = instant->sample;
    struct card_state state = {0};
    FOR_EACH (history, chart->device->histories) {
        struct block block = {.size = (*history)->at_steps[sample - chart->device->steps.items],
                              .stack = (*history)->stack,
                              .category = (uint8_t)place_of(chart->process, (*history)->stack)->category};
        if (block.size) PUSH(state.direct, block);
    }
    struct rows bands = held_rows(&state, chart->stand_ins, BANDS_IN_AN_INSTANT);
    PUSH(bands.list,
         (struct row){.fields = {ORIGINS_OF_THE_REST + CATEGORY_OTHER, excess(sample->peak, sample->floor), 1}});
    extend_spans(&chart->bands, bands, index);
    instant->time = sample->time;
    instant->step = step_number(chart, sample->number, sample->is_model_step);
    instant->in_use = instant->reserved = sample->peak;
    for (unsigned i = 0; i < TIMELINE_POINTS && chart->process->timeline_times[i] <= sample->time; i++)
        instant->reserved = MAXIMUM(chart->device->reserved.points[i], sample->peak);
    free_card_state(&state);
}

static void take_instant(struct chart *chart, uint32_t index, struct playback *playback) {
    const struct instant *instant = &chart->instants.items[index];
    if (instant->taken) {
        record_instant(chart, index, instant->taken);
    } else if (instant->sample && instant->rank >= chart->band_rank) {
        record_sample(chart, index);
    } else if (instant->rank >= chart->band_rank) {
        struct card_state state = revisit(playback, chart->device, instant->position);
        record_instant(chart, index, &state);
        free_card_state(&state);
    }
}

static void drop_thinned_instants(struct chart *chart) {
    struct row_spans *all[] = {&chart->bands, &chart->held, &chart->segments, &chart->pieces, NULL};
    for (struct row_spans **spans = all; *spans; spans++) finish_spans(*spans, (uint32_t)chart->instants.count);
    thin(chart);
    uint32_t *before = ranked_before(chart, chart->band_rank);
    for (struct row_spans **spans = all; *spans; spans++) {
        FOR_EACH (row, (*spans)->ended.list) {
            row->first = before[row->first];
            row->end = before[row->end];
        }
    }
    free(before);
    size_t kept = 0;
    uint64_t reserved = 0;
    FOR_EACH (instant, chart->instants) {
        RAISE(reserved, instant->reserved);
        if (instant->rank < chart->band_rank) continue;
        instant->reserved = reserved;
        instant->has_stacks = instant->rank >= chart->held_rank && (instant->taken || !instant->sample);
        instant->has_layout = instant->rank >= chart->layout_rank && (instant->taken || !instant->sample);
        chart->instants.items[kept++] = *instant;
        reserved = 0;
    }
    chart->instants.count = kept;
    RAISE(LAST(chart->instants).reserved, reserved);
}

static int largest_holder_first(const void *a, const void *b) {
    const struct chart_stack *first = a, *second = b;
    return first->most != second->most ? COMPARE(second->most, first->most) : COMPARE(first->stack, second->stack);
}

static void list_stacks(struct chart *chart) {
    size_t count = chart->process->catalog.stacks.count;
    uint64_t *most = allocate(count, sizeof *most);
    FOR_EACH (row, chart->held.ended.list)
        RAISE(most[row->fields[HELD_ORIGIN] / ORIGINS_PER_STACK], row->fields[HELD_BYTES] + 1);
    FOR_EACH (row, chart->bands.ended.list) RAISE(most[row->fields[HELD_ORIGIN] / ORIGINS_PER_STACK], 1);
    FOR_EACH (row, chart->pieces.ended.list) RAISE(most[row->fields[PIECE_ORIGIN] / ORIGINS_PER_STACK], 1);
    FOR_EACH (row, chart->segments.ended.list) RAISE(most[row->fields[SEGMENT_STACK]], 1);
    for (uint32_t stack = 0; stack < count; stack++)
        if (most[stack]) PUSH(chart->stacks, (struct chart_stack){stack, most[stack]});
    SORT(chart->stacks, largest_holder_first);
    free(most);
}

void fill_charts(struct chart *charts, size_t count) {
    for (size_t i = 0; i < count; i++) plan_instants(&charts[i]);
    uint32_t next[TRACE_MAX_DEVICES] = {0};
    struct playback *playback = begin_revisit(charts->process);
    for (;;) {
        size_t earliest = count;
        uint64_t position = UINT64_MAX;
        for (size_t i = 0; i < count; i++) {
            if (next[i] == charts[i].instants.count || charts[i].instants.items[next[i]].position > position) continue;
            earliest = i;
            position = charts[i].instants.items[next[i]].position;
        }
        if (earliest == count) break;
        take_instant(&charts[earliest], next[earliest]++, playback);
    }
    end_revisit(playback);
    for (size_t i = 0; i < count; i++) {
        drop_thinned_instants(&charts[i]);
        list_stacks(&charts[i]);
    }
}

void free_chart(struct chart *chart) {
    free(chart->instants.items);
    free(chart->stand_ins);
    free(chart->bands.ended.list.items);
    free(chart->held.ended.list.items);
    free(chart->segments.ended.list.items);
    free(chart->pieces.ended.list.items);
    free(chart->stacks.items);
}
