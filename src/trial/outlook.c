#include "trial/outlook.h"

#include "replay/whatif.h"

static double count_elements_of(const struct shown_batch *batch) {
    double count = batch->rank > 0;
    for (size_t i = 0; i < batch->rank; i++) count *= (double)batch->shape[i];
    return count;
}

static void find_worst(struct outlook *outlook, const struct ahead *ahead, const struct device *device) {
    const struct look *main = main_look(ahead);
    FOR_EACH (batch, ahead->shown) {
        if (&ahead->looks.items[batch->look] != main || count_elements_of(batch) <= count_elements_of(&outlook->worst))
            continue;
        outlook->has_varied = outlook->worst.rank;
        outlook->worst = *batch;
    }
    const struct shown_batch *at_peak = batch_at(ahead, device->peak_position);
    if (!main || !at_peak || !at_peak->rank || at_peak->number == 1) return;
    const struct look *look = &ahead->looks.items[at_peak->look];
    if (!look->is_first) return;
    outlook->worst = *at_peak;
    outlook->is_worst_at_peak = outlook->has_varied = true;
    outlook->is_worst_in_evaluation = main->trains && !look->trains;
}

/* Where a replay on that card fails. With none to be had, the peak must stand for that. */
static struct request find_failure(const struct process *process, const struct device *device, uint64_t capacity) {
    struct request failure = {.position = device->moment.is_taken ? device->moment.position : device->peak_position};
    if (device->moment.is_taken || why_not_replayable(process, device)) return failure;
    struct whatif whatif;
    whatif_init(&whatif, process, device);
    whatif.skips_more_steps = true;
    PUSH(whatif.variants, (struct variant){.card = capacity});
    run_variants(&whatif);
    if (!whatif.variants.items[0].fits) failure = whatif.variants.items[0].failure;
    free(whatif.variants.items);
    return failure;
}

/* A little under the longest that has fitted, to three digits. Zero if the first that has not is far longer. */
static uint64_t length_that_fits(const struct ahead *ahead, const struct shown_batch *failing) {
    uint64_t longest = 0, unit = 1;
    FOR_EACH (batch, ahead->shown)
        if (batch < failing && batch->look == failing->look && batch->length < failing->length)
            RAISE(longest, batch->length);
    if (failing->length > longest + longest / 4 + 1) return 0;
    uint64_t length = longest - longest * 3 / 100;
    while (length / unit >= 1000) unit *= 10;
    return length / unit * unit;
}

static void place_failure(struct outlook *outlook, const struct ahead *ahead, const struct device *device,
                          uint64_t position) {
    const struct shown_batch *at = batch_at(ahead, position), *large = at;
    outlook->fails_at_step = true_step_at(ahead, device, position);
    if (!at) return;
    outlook->fails_in_evaluation = outlook->data.trains && !ahead->looks.items[at->look].trains;
    /* What a batch leaves behind can fail the next one, and those around a cut have no steps of their own. */
    while (large > ahead->shown.items && !large->facts && large->look == at->look) large--;
    if (large->is_cut || !large->number) at = large;
    if (!at->facts) return;
    outlook->holds = at->length ? length_that_fits(ahead, at) : 0;
    for (const struct shown_batch *whole = at; !outlook->failing.rank && whole <= &LAST(ahead->shown); whole++)
        if (whole->rank && whole->look == at->look) outlook->failing = *whole;
    outlook->fails_at_step = at->step;
}

static size_t count_unskipped_samples(const struct outlook *outlook, const struct device *device) {
    size_t count = device->steps.count;
    while (outlook->skipped_at && count && device->steps.items[count - 1].position > outlook->skipped_at) count--;
    return count;
}

struct growth measure_unskipped_growth(const struct outlook *outlook, const struct device *device) {
    struct device *early = NEW(struct device);
    *early = *device;
    early->steps.count = count_unskipped_samples(outlook, device);
    struct growth growth = measure_growth(early);
    free(early);
    return growth;
}

bool foresee_leak(struct outlook *outlook, const struct device *device, const struct growth *growth, uint64_t room) {
    size_t count = count_unskipped_samples(outlook, device);
    if (count < 2) return false;
    const struct step_sample *whole = &device->steps.items[count - 2];
    if (whole->peak > room) return false; /* the replay has shown where */
    uint64_t step = whole->number + 1 + (uint64_t)((double)(room - whole->peak) / growth->per_step);
    /* A large batch fails sooner, on top of what has leaked by then. */
    double leaked = (double)excess(outlook->worst.step, device->peak.step) * growth->per_step;
    if (outlook->is_worst_at_peak && outlook->worst.step && (double)device->peak_in_use + leaked > (double)room)
        step = MINIMUM(step, outlook->worst.step);

    const uint64_t *held = growth->sites.items[0].history->at_steps;
    bool ends_with_epoch = held[device->steps.count - 1] < held[count - 1] && outlook->data.length;
    uint64_t last = ends_with_epoch ? outlook->data.length : outlook->steps_in_all;
    if ((last && step > last) || (outlook->failing.rank && outlook->fails_at_step <= step)) return false;
    *outlook = (struct outlook){
        outlook->data,       outlook->worst,      outlook->is_worst_at_peak, outlook->is_worst_in_evaluation,
        outlook->has_varied, outlook->skipped_at, outlook->has_saved,        step,
        .is_by_rate = true,  .steps_in_all = last};
    return true;
}

struct outlook foresee(const struct process *process, const struct device *device, uint64_t capacity) {
    struct ahead ahead = read_ahead(process);
    struct outlook outlook = {.skipped_at = ahead.skips.count ? ahead.skips.items[0].position : 0,
                              .has_saved = ahead.has_saved,
                              .steps_in_all = ahead.steps_in_all};
    if (main_look(&ahead)) outlook.data = *main_look(&ahead);
    find_worst(&outlook, &ahead, device);
    if (capacity) {
        struct request failure = find_failure(process, device, capacity);
        outlook.failing_site = failure.stack ? place_of(process, failure.stack)->site : NULL;
        place_failure(&outlook, &ahead, device, failure.position);
    }
    FOR_EACH (samples, ahead.long_samples)
        outlook.longer += outlook.holds && samples->length > outlook.holds ? samples->count : 0;
    free_ahead(&ahead);
    return outlook;
}
