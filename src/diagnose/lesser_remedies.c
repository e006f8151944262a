/* What else takes room, and whether the hint in PyTorch's own message would help. */
#include "diagnose/rule.h"

static void name_other_holders(struct report *report, const struct failure *failure) {
    const uint64_t *ledger = failure->ledger;
    if (report->cause != CAUSE_OTHER_PROCESS && is_share(ledger[ROW_OTHER_PROCESSES], failure, 5))
        PROPOSE(report, card_to_yourself, .saving = ledger[ROW_OTHER_PROCESSES]);
    if (report->cause != CAUSE_CAPPED && report->cause != CAUSE_HOST_MEMORY &&
        is_share(out_of_reach(failure->state), failure, 5))
        PROPOSE(report, regain_the_rest, .saving = out_of_reach(failure->state));
    if (report->cause != CAUSE_OUTSIDE_ALLOCATOR && failure->device->has_blocks &&
        is_share(excess(ledger[ROW_OUTSIDE], failure->state->by_category[CATEGORY_KV_CACHE]), failure, 10))
        PROPOSE(report, shrink_outside, .saving = ledger[ROW_OUTSIDE]);
    uint64_t in_pools = SUM_OF(failure->state, private_free);
    if (report->cause != CAUSE_IDLE_CACHE && report->cause != CAUSE_FRAGMENTATION && is_share(in_pools, failure, 10))
        PROPOSE(report, shrink_private_pools, .saving = in_pools);
    if (report->cause != CAUSE_GROWTH && report->cause != CAUSE_UNUSED_GRAPH &&
        report->cause != CAUSE_OUTSIDE_ALLOCATOR && report->growth_per_step &&
        is_share(leaked_bytes(failure), failure, 5))
        PROPOSE(report, stop_growth, AT(failure->growth.sites.items[0].history->stack),
                .saving = leaked_bytes(failure));
}

static bool is_proposed(const struct report *report, const char *key) {
    FOR_EACH (remedy, report->remedies)
        if (strcmp(remedy->kind->key, key) == 0) return true;
    return false;
}

/* As with DataParallel's uneven shares, or a model that is split badly. */
static void point_to_emptier_cards(struct report *report, const struct failure *failure) {
    bool has_emptier = false;
    FOR_EACH_DEVICE (device, failure->process) has_emptier |= is_emptier(device, failure->device);
    if (has_emptier && report->cause == CAUSE_WORKING_SET && !is_proposed(report, "loss_on_each_card"))
        PROPOSE(report, even_out_cards);
}

static void weigh_the_hint(struct report *report, const struct failure *failure) {
    int version = torch_version(&failure->process->catalog);
    const char *hint = version >= 203 ? "expandable_segments" : "max_split_size_mb";
    const struct variant *variant = NULL;
    FOR_EACH (each, failure->replays.variants)
        if (!variant && starts_with(each->settings, hint)) variant = each;
    if (!variant || version < 111 || strstr(recorded_settings(&failure->process->catalog), hint)) return;
    if (variant->fits && report->cause == CAUSE_FRAGMENTATION) return;

    char *outcome = describe_variant(&failure->replays, variant), *doubts = describe_doubts(&failure->replays, variant);
    const char *how = doubts ? "Replayed approximately" : "Replayed";
    if (variant->fits && !variant->is_growing && failure->replays.reach == REACH_STEP)
        add_evidence(report, "%s with %s, %s, but that leaves the cause in place.", how, variant->settings, outcome);
    else if (variant->fits && !variant->is_growing)
        add_evidence(report,
                     "%s with %s, it gets past the failed request. The trace cannot show whether the rest would fit.",
                     how, variant->settings);
    else if (!has_unreplayed_cache(&report->run) && (variant->is_growing || !variant->depends_on_order))
        PUSH(report->non_fixes,
             format_text("%s, which PyTorch's message suggests. %s, %s.", variant->settings, how, outcome));
    free(outcome);
    free(doubts);
}

/* A trace of part of one step cannot say how much a whole one needs. */
static void point_to_fit(struct report *report, const struct failure *failure) {
    if (report->cause != CAUSE_WORKING_SET || !failure->device->has_blocks || failure->state->step > 1 ||
        failure->place->is_marked || report->run.engine || is_proposed(report, "limit_calls"))
        return;
    PROPOSE(report, run_fit);
}

void propose_lesser_remedies(struct report *report, const struct failure *failure) {
    char *ignored = find_ignored_setting(failure->process, failure->device);
    if (ignored) PUSH(report->evidence, ignored);
    if (report->cause != CAUSE_LARGE_REQUEST && report->cause != CAUSE_WORKSPACE && report->cause != CAUSE_UNKNOWN)
        name_other_holders(report, failure);
    point_to_emptier_cards(report, failure);
    point_to_fit(report, failure);
    weigh_the_hint(report, failure);
}
