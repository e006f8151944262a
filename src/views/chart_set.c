#include "views/chart_set.h"

enum { ALIKE_WITHIN_PERCENT = 10 };

static uint64_t peak_of(const struct chart *chart) { return chart->device->peak_in_use; }

static int lowest_peak_first(const void *a, const void *b) {
    const struct chart *first = *(const struct chart *const *)a, *second = *(const struct chart *const *)b;
    return peak_of(first) != peak_of(second) ? COMPARE(peak_of(first), peak_of(second)) : COMPARE(first, second);
}

static void find_odd_site(struct chart_set *set, const struct chart *higher, const struct chart *lower) {
    FOR_EACH (usage, higher->device->peak.by_site) {
        if (usage->bytes <= set->odd_site_difference) break;
        uint64_t difference = usage->bytes;
        FOR_EACH (other, lower->device->peak.by_site)
            if (strcmp(other->site->name, usage->site->name) == 0) difference = excess(difference, other->bytes);
        if (difference <= set->odd_site_difference) continue;
        set->odd_site = usage->site;
        set->odd_site_difference = difference;
    }
}

static void find_odd_one_out(struct chart_set *set) {
    ARRAY(const struct chart *) order = {0};
    /* A process that has only a context on another rank's card does no work there, so it is left out. */
    FOR_EACH (chart, set->charts)
        if (peak_of(chart)) PUSH(order, chart);
    SORT(order, lowest_peak_first);
    if (order.count > 1) {
        const struct chart *lowest = order.items[0], *median = order.items[(order.count - 1) / 2],
                           *highest = LAST(order);
        uint64_t above = peak_of(highest) - peak_of(median), below = peak_of(median) - peak_of(lowest);
        uint64_t tolerance = peak_of(median) / 100 * ALIKE_WITHIN_PERCENT;
        set->typical = median;
        /* The high one comes first, as it is the one that runs out. */
        if (above > tolerance) {
            set->odd = highest;
            find_odd_site(set, highest, median);
        } else if (below > tolerance) {
            set->odd = lowest;
            find_odd_site(set, median, lowest);
        }
    }
    free(order.items);
}

struct chart_set make_chart_set(const struct run *run) {
    struct chart_set set = {0};
    size_t count = 0;
    FOR_EACH (process, run->processes) count += count_devices(*process);
    FOR_EACH (process, run->processes) {
        size_t first = set.charts.count;
        FOR_EACH_DEVICE (device, *process) {
            /* Half of the budgets go to the card that the verdict is about. */
            double share = count == 1 ? 1 : device == run->device ? 0.5 : 0.5 / (double)(count - 1);
            PUSH(set.charts, (struct chart){.process = *process, .device = device, .share = share});
        }
        if (set.charts.count > first) fill_charts(set.charts.items + first, set.charts.count - first);
    }
    find_odd_one_out(&set);
    return set;
}

void free_chart_set(struct chart_set *set) {
    FOR_EACH (chart, set->charts) free_chart(chart);
    free(set->charts.items);
}
