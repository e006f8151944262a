#include "diagnose/remedy.h"

#include "base/system.h"
#include "diagnose/rule.h"

/* What mends the cause comes first. Then what has been tested or singled out, what needs no guess, what does not make
 * the job crawl, what leaves results alone, and what removes a fault. Between equals, the rule's order stands. */
unsigned rank_of(const struct remedy *remedy, const struct trial_terms *terms) {
    const struct remedy_kind *kind = remedy->kind;
    bool costs_results =
        (terms ? price_of(remedy) == PRICE_RESULTS : kind->price == PRICE_RESULTS && !remedy->is_shown) ||
        (terms && terms->alters_results && kind->is_workaround);
    const bool drawbacks[] = {!terms && !remedy->replayed && !remedy->is_shown,
                              !terms && kind->condition,
                              terms && terms->is_very_slow,
                              costs_results,
                              terms && terms->is_last_resort,
                              kind->is_workaround};
    unsigned rank = kind->purpose;
    for (size_t i = 0; i < COUNT_OF(drawbacks); i++) rank = rank << 1 | drawbacks[i];
    return rank;
}

/* A patch must be kept up, so it has to save more time than a job's own checkpointing costs. Speed that comes of doing
 * less is no merit, and estimates within a few points of each other are alike. */
unsigned burden_of(double added_time, bool is_patch) {
    enum { PATCH_PERCENT = 40, ALIKE_PERCENT = 3 };
    return (unsigned)(100 * MINIMUM(MAXIMUM(added_time, 0), 1000) + is_patch * PATCH_PERCENT) / ALIKE_PERCENT;
}

void settle_remedies(struct report *report, const struct failure *failure) {
    struct remedy *list = report->remedies.items;
    for (size_t sorted = 1; sorted < report->remedies.count; sorted++) {
        struct remedy next = list[sorted];
        size_t at = sorted;
        for (; at && rank_of(&list[at - 1], NULL) > rank_of(&next, NULL); at--) list[at] = list[at - 1];
        list[at] = next;
    }
    FOR_EACH (remedy, report->remedies) {
        struct remedy known = *remedy;
        known.run = &report->run;
        known.failure = failure;
        known.site = remedy->process ? place_of(remedy->process, remedy->stack)->site : NULL;
        known.is_first = remedy == list;
        remedy->text = remedy->kind->word(&known);
        if (remedy->replayed) remedy->setting = format_text("%s", remedy->replayed->settings);
        remedy->replayed = NULL; /* it ends with the failure */
    }
}
