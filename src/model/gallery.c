#include "model/gallery.h"

enum { ALIKE_WITHIN_PERCENT = 10 };

static uint64_t peak_of(const struct reel *reel) { return reel->device->peak_in_use; }

static int lowest_peak_first(const void *a, const void *b) {
    const struct reel *first = *(const struct reel *const *)a, *second = *(const struct reel *const *)b;
    return peak_of(first) != peak_of(second) ? COMPARE(peak_of(first), peak_of(second)) : COMPARE(first, second);
}

static void find_odd_site(struct gallery *gallery, const struct reel *higher, const struct reel *lower) {
    FOR_EACH (holding, higher->device->peak.holdings) {
        if (holding->bytes <= gallery->odd_site_difference) break;
        uint64_t difference = holding->bytes;
        FOR_EACH (other, lower->device->peak.holdings)
            if (strcmp(other->site->name, holding->site->name) == 0) difference = excess(difference, other->bytes);
        if (difference <= gallery->odd_site_difference) continue;
        gallery->odd_site = holding->site;
        gallery->odd_site_difference = difference;
    }
}

static void find_odd_one_out(struct gallery *gallery) {
    ARRAY(const struct reel *) order = {0};
    /* A bare context on another rank's card is not a share of the work. */
    FOR_EACH (reel, gallery->reels)
        if (peak_of(reel)) PUSH(order, reel);
    SORT(order, lowest_peak_first);
    if (order.count > 1) {
        const struct reel *lowest = order.items[0], *median = order.items[(order.count - 1) / 2],
                          *highest = LAST(order);
        uint64_t above = peak_of(highest) - peak_of(median), below = peak_of(median) - peak_of(lowest);
        uint64_t tolerance = peak_of(median) / 100 * ALIKE_WITHIN_PERCENT;
        gallery->typical = median;
        /* The high one comes first, as it is the one that runs out. */
        if (above > tolerance) {
            gallery->odd = highest;
            find_odd_site(gallery, highest, median);
        } else if (below > tolerance) {
            gallery->odd = lowest;
            find_odd_site(gallery, median, lowest);
        }
    }
    free(order.items);
}

struct gallery make_gallery(const struct run *run) {
    struct gallery gallery = {0};
    size_t count = 0;
    FOR_EACH (process, run->processes) count += count_devices(*process);
    FOR_EACH (process, run->processes) {
        size_t first = gallery.reels.count;
        FOR_EACH_DEVICE (device, *process) {
            /* Half of the budgets go to the card that the verdict is about. */
            double share = count == 1 ? 1 : device == run->device ? 0.5 : 0.5 / (double)(count - 1);
            PUSH(gallery.reels, (struct reel){.process = *process, .device = device, .share = share});
        }
        if (gallery.reels.count > first) fill_reels(gallery.reels.items + first, gallery.reels.count - first);
    }
    find_odd_one_out(&gallery);
    return gallery;
}

void free_gallery(struct gallery *gallery) {
    FOR_EACH (reel, gallery->reels) free_reel(reel);
    free(gallery->reels.items);
}
