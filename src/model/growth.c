#include "model/growth.h"

enum { PARTS = 4 };

static uint64_t lowest(const uint64_t *values, size_t from, size_t to) {
    uint64_t low = values[from];
    for (size_t i = from; i < to; i++) low = MINIMUM(low, values[i]);
    return low;
}

/* A leak raises the floor through every part of its life, to the end. Warm-up and a buffer that fills stop rising,
 * and batches of varying size keep falling back. */
static struct growing_site measure_site(const struct device *device, const struct site_history *history) {
    const uint64_t *held = history->at_steps;
    size_t end = device->steps.count, start = 0;
    for (size_t i = 0; i < end; i++) /* from when it last held its least, as after an epoch's results are dropped */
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
    return (struct growing_site){history, grown, device->steps.items[end - 1].step - device->steps.items[start].step};
}

static int most_grown_first(const void *a, const void *b) {
    return COMPARE(((const struct growing_site *)b)->grown, ((const struct growing_site *)a)->grown);
}

struct growth measure_growth(const struct device *device) {
    struct growth growth = {0};
    FOR_EACH (history, device->histories) {
        struct growing_site site = measure_site(device, *history);
        if (!site.grown) continue;
        PUSH(growth.sites, site);
        growth.grown += site.grown;
        growth.per_step += (double)site.grown / (double)site.steps;
    }
    SORT(growth.sites, most_grown_first);
    return growth;
}
