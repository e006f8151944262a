#include "passes/growth.h"

enum { PARTS = 4, RECORDS_OF_A_FAILURE = 256, LATE_SUSPECTS = 8 };

static uint64_t lowest(const uint64_t *values, size_t from, size_t to) {
    uint64_t low = values[from];
    for (size_t i = from; i < to; i++) low = MINIMUM(low, values[i]);
    return low;
}

/* A leak raises the floor through every part of its life, to the end. Warm-up and a buffer that fills stop rising,
 * and batches of varying size keep falling back. */
static struct growing_site measure_site(const struct device *device, const struct site_history *history, size_t start) {
    const uint64_t *held = history->at_steps;
    size_t end = device->steps.count;
    for (size_t i = start; i < end; i++) /* from when it last held its least, as after an epoch's results are dropped */
        if (held[i] <= held[start]) start = i;
    if (end - start < PARTS) return (struct growing_site){0};

    uint64_t floors[PARTS];
    for (size_t part = 0; part < PARTS; part++) {
        floors[part] = lowest(held, start + (end - start) * part / PARTS, end);
        if (part && floors[part] <= floors[part - 1]) return (struct growing_site){0};
    }
    size_t last_rise = start, longest_pause = 1, falls = 0;
    for (size_t i = start + 1; i < end; i++) {
        falls += held[i] < held[i - 1];
        if (held[i] <= held[i - 1]) continue;
        RAISE(longest_pause, i - last_rise);
        last_rise = i;
    }
    bool has_stopped = end - 1 - last_rise > 2 * longest_pause;
    /* Random sizes can pass the test of the floors by chance, but they fall as often as they rise. */
    uint64_t grown = held[end - 1] - held[start], swing = 0;
    for (size_t i = start + 1; i < end; i++) RAISE(swing, excess(held[i - 1], held[i]));
    if (has_stopped || (falls && swing > grown / 4)) return (struct growing_site){0};
    /* The first part may also hold what is made once, such as gradients. */
    size_t settled = start + (end - start) / PARTS;
    uint64_t last_step = device->steps.items[end - 1].step;
    return (struct growing_site){history, grown, last_step - device->steps.items[start].step,
                                 (double)excess(held[end - 1], held[settled]) /
                                     (double)(last_step - device->steps.items[settled].step)};
}

/* Late in a long run the samples are far apart, and a leak can fill the card between two. The ages of the blocks that
 * are alive still show it. */
static struct growing_site measure_late_leak(const struct device *device, const struct site_history *history) {
    const struct card_state *moment = &device->moment;
    size_t sample = device->steps.count - PARTS - 1;
    uint64_t since = device->steps.items[sample].step, first = UINT64_MAX, last = 0, held = 0, young = 0;
    ARRAY(uint32_t) births = {0};
    FOR_EACH (block, moment->blocks) {
        if (block->is_freed || block->step >= moment->steps_begun ||
            moment->places->of_stack[block->stack].site != history->site)
            continue;
        held += block->size;
        if (block->step < since) continue;
        young += block->size;
        first = MINIMUM(first, block->step);
        RAISE(last, block->step);
        PUSH(births, block->step);
    }
    uint64_t steps = excess(last + 1, first), grown = excess(held, history->at_steps[sample]);
    unsigned parts_with_births = 0;
    FOR_EACH (birth, births) parts_with_births |= 1U << (*birth - first) * 2 * PARTS / MAXIMUM(steps, 1);
    free(births.items);
    bool is_steady = parts_with_births == (1U << 2 * PARTS) - 1 && moment->steps_begun - last <= 1 + steps / PARTS;
    bool replaces_older_ones = grown < young / 4 * 3;
    return is_steady && !replaces_older_ones
               ? (struct growing_site){history, grown, steps, (double)grown / (double)steps}
               : (struct growing_site){0};
}

static bool is_late_suspect(const struct device *device, const struct site *site) {
    const struct step_sample *samples = device->steps.items;
    if (device->steps.count <= PARTS || samples[1].step == samples[0].step + 1) return false;
    for (size_t i = 0; i < MINIMUM(device->moment.by_site.count, LATE_SUSPECTS); i++)
        if (device->moment.by_site.items[i].site == site) return true;
    return false;
}

static int most_grown_first(const void *a, const void *b) {
    return COMPARE(((const struct growing_site *)b)->grown, ((const struct growing_site *)a)->grown);
}

/* A loop that only loaded data or built a list does not count once the job has moved on from it. */
static size_t first_relevant_sample(const struct device *device) {
    const struct step_sample *samples = device->steps.items;
    size_t count = device->steps.count, first = 0;
    while (first < count && !samples[first].is_model_step) first++;
    if (first < count || !device->moment.is_taken || count < 2) return first < count ? first : 0;
    uint64_t usual_length = samples[count - 1].position - samples[count - 2].position;
    bool has_moved_on = device->moment.is_model_step ||
                        device->moment.position - samples[count - 1].position > 2 * usual_length + RECORDS_OF_A_FAILURE;
    return has_moved_on ? count : 0;
}

struct growth measure_growth(const struct device *device) {
    struct growth growth = {0};
    size_t first = first_relevant_sample(device);
    FOR_EACH (history, device->histories) {
        struct growing_site site = measure_site(device, *history, first);
        if (!site.grown && is_late_suspect(device, (*history)->site)) site = measure_late_leak(device, *history);
        if (!site.grown) continue;
        uint64_t held = 0;
        FOR_EACH (usage, device->moment.by_site) held += usage->site == (*history)->site ? usage->bytes : 0;
        bool was_let_go = device->moment.is_taken && held < site.grown / 4 * 3;
        if (was_let_go) continue;
        PUSH(growth.sites, site);
        growth.grown += site.grown;
        growth.per_step += site.per_turn * MAXIMUM(named_state(device)->turns_in_step, 1);
    }
    SORT(growth.sites, most_grown_first);
    return growth;
}
