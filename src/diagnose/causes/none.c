/* Nothing fatal happened. */
#include "diagnose/rule.h"

void explain_health(struct report *report) {
    const struct run *run = &report->run;
    const struct device *device = run->device;
    if (!device) {
        conclude(report, CAUSE_NONE, "It took no GPU memory.");
        return;
    }
    if (lacks_history(run->subject)) {
        explain_dump_alone(report);
        return;
    }
    conclude(report, CAUSE_NONE, "Its peak on GPU %u was %s", device->index, SIZE(device->peak_in_use));
    if (knows_card(device)) append_text(&report->summary, " of %s", SIZE(device->total));
    if (device->has_blocks && device->peak_in_use > device->peak_reserved)
        append_text(&report->summary, ", %s of that outside PyTorch", SIZE(device->peak.ledger[ROW_OUTSIDE]));
    if (device->has_blocks)
        append_text(&report->summary, ", and PyTorch reserved up to %s", SIZE(device->peak_reserved));
    append_text(&report->summary, ".");

    struct growth growth = measure_growth(device);
    /* A rise in the last stretch alone may be a list that the job was about to drop. */
    uint64_t worth_telling = run->subject->is_alive || run->subject->header.is_attached ? 0 : device->total / 20;
    bool is_cache = growth.sites.count &&
                    place_of(run->subject, growth.sites.items[0].history->stack)->category == CATEGORY_KV_CACHE &&
                    is_one_generation(&device->peak);
    if (!is_cache && growth.grown > worth_telling && growth.sites.items[0].steps > LAST(device->steps).step / 2) {
        const struct growing_site *top = &growth.sites.items[0];
        FOR_EACH (growing, growth.sites) blame(report, run->subject, growing->history->stack, growing->grown);
        uint64_t room = device->peak.ledger[ROW_FREE] + device->peak.ledger[ROW_CACHED];
        note_rate(report, device, &growth);
        double rate = report->served.requests ? (double)report->served.growth : growth.per_step;
        uint64_t steps_left = (uint64_t)MINIMUM((double)room / rate + 0.5, 1e18);
        struct holder_total holder = find_holder_of_growth(device, &growth);
        append_text(&report->summary, " Memory is growing by %s a %s, most %s %s.", SIZE(growth_rate(report)),
                    growth_unit(report), holder.name ? "kept by" : "at",
                    holder.name ? holder.name : SITE(top->history->site));
        if (holder.name) describe_holder(report, &holder);
        if (knows_card(device))
            add_evidence(report, "At that rate the card is full in about %" PRIu64 " more %s%s.", steps_left,
                         growth_unit(report), plural(steps_left));
        if (run->subject->header.is_attached) add_evidence(report, "Steps and growth count from the attach.");
        propose_for_growth(report, &growth, &holder);
    }
    free(growth.sites.items);
}
