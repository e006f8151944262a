/* Memory that a framework's own settings govern: a KV cache, buffers, graphs, or a part such as a VAE. */
#include "diagnose/setting_values.h"

bool is_one_generation(const struct card_state *state) {
    enum { YOUNG_STEPS = 2 };
    uint64_t old = 0;
    FOR_EACH (block, state->blocks)
        if (block->category == CATEGORY_KV_CACHE && block->step + YOUNG_STEPS < state->steps_begun) old += block->size;
    return old <= state->by_category[CATEGORY_KV_CACHE] / 2;
}

/* The one that failed, or else the one whose cache is in the way. */
static const struct framework *framework_in(const struct failure *failure) {
    const struct framework *own = failure->place->framework;
    if (own && own->settings && (is_engine(own) || failure->place->is_marked)) return own;
    FOR_EACH (usage, failure->state->by_site)
        if (usage->by_category[CATEGORY_KV_CACHE]) return place_of(failure->process, usage->stack)->framework;
    return NULL;
}

static void blame_kind(struct report *report, const struct failure *failure, enum category category) {
    if (failure->place->category == category && failure->request > failure->state->by_category[category])
        blame(report, failure->process, failure->incident->stack, failure->request);
    blame_by(report, failure->process, failure->state,
             offsetof(struct site_usage, by_category) + category * sizeof(uint64_t));
    if (!report->shares.list.count) list_categories(report, failure->state);
    clear_the_request(report, failure);
}

static bool blame_part(struct report *report, const struct failure *failure, const struct budget *budget) {
    uint64_t wanted = budget->wanted[CATEGORY_ACTIVATIONS];
    if (!budget->has_failed_itself || !failure->place->part || wanted < budget->wanted[CATEGORY_KV_CACHE] ||
        !is_share(wanted, failure, 10) || !propose_settings(report, budget, CATEGORY_ACTIVATIONS, failure->place->part))
        return false;
    conclude(report, CAUSE_WORKING_SET, "The %s in %s fills the card: its activations need at least %s.",
             failure->place->part, budget->framework->name, SIZE(wanted));
    blame_kind(report, failure, CATEGORY_ACTIVATIONS);
    return true;
}

static void conclude_on_cache(struct report *report, const struct failure *failure, const struct budget *budget) {
    const char *name = budget->framework->name;
    uint64_t cache = budget->wanted[CATEGORY_KV_CACHE];
    const struct share *company =
        report->shares.list.count ? report->shares.list.items + (report->shares.list.items->engine != NULL) : NULL;
    if (!is_engine(budget->framework))
        conclude(
            report, CAUSE_WORKING_SET,
            "The KV cache of generate fills the card: it has reached %s, and grows with every token of every sequence.",
            SIZE(failure->state->by_category[CATEGORY_KV_CACHE]));
    else if (company && !budget->has_failed_itself)
        conclude(report, CAUSE_WORKING_SET, "%s is awake and holds %s, %s of it KV cache, which left %s too little.",
                 name, SIZE(budget->all_wanted), SIZE(cache), company->name);
    else if (company)
        conclude(report, CAUSE_WORKING_SET, "%s wants %s, %s of it KV cache, while %s holds %s.", name,
                 SIZE(budget->all_wanted), SIZE(cache), company->name, SIZE(company->awake));
    else if (budget->has_failed_itself && failure->place->category == CATEGORY_KV_CACHE)
        conclude(report, CAUSE_WORKING_SET, "The KV cache does not fit: %s wants %s for it, beside %s of weights.",
                 name, SIZE(cache), SIZE(budget->wanted[CATEGORY_WEIGHTS]));
    else
        conclude(report, CAUSE_WORKING_SET,
                 "The KV cache fills the card: %s took %s for it, which left too little for its %s.", name, SIZE(cache),
                 category_names[failure->place->category]);
}

/* Those that would be enough without the cache's own. */
static void propose_the_rest(struct report *report, const struct failure *failure, const struct budget *budget) {
    static const enum category kinds[] = {CATEGORY_GRAPHS, CATEGORY_COMPUTE, CATEGORY_ACTIVATIONS};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (budget->has_failed_itself && budget->wanted[kinds[i]] / 4 * 3 > failure->short_by &&
            (kinds[i] == CATEGORY_GRAPHS || kinds[i] == failure->place->category))
            propose_settings(report, budget, kinds[i], failure->place->part);
    propose_settings(report, budget, CATEGORY_WEIGHTS, NULL);
}

static bool blame_cache(struct report *report, const struct failure *failure, const struct budget *budget) {
    const struct framework *framework = budget->framework;
    uint64_t cache = budget->wanted[CATEGORY_KV_CACHE];
    if (!is_share(cache, failure, 10) || cache < failure->short_by) return false;
    if (!is_engine(framework) &&
        (!is_one_generation(failure->state) || report->phase != PHASE_GENERATION || cache < failure->request ||
         cache < failure->state->by_category[CATEGORY_ACTIVATIONS] + failure->state->by_category[CATEGORY_OTHER]))
        return false;
    if (!propose_settings(report, budget, CATEGORY_KV_CACHE, NULL)) return false;
    conclude_on_cache(report, failure, budget);
    blame_kind(report, failure, CATEGORY_KV_CACHE);
    propose_the_rest(report, failure, budget);
    if (!is_engine(framework)) PROPOSE(report, fewer_sequences, .saving = cache / 2);
    report->growth_per_step = 0;
    return true;
}

static bool blame_engine(struct report *report, const struct failure *failure, const struct budget *budget) {
    enum category most = main_category(budget->wanted);
    if (!is_engine(budget->framework) || !budget->has_failed_itself || !is_share(budget->wanted[most], failure, 25))
        return false;
    size_t count = report->remedies.count;
    propose_the_rest(report, failure, budget);
    if (report->remedies.count == count) return false;
    conclude(report, CAUSE_WORKING_SET, "%s wants %s for its %s, and the card has too little left.",
             budget->framework->name, SIZE(budget->wanted[most]), category_names[most]);
    blame_kind(report, failure, most);
    if (most == CATEGORY_WEIGHTS) PROPOSE(report, quantised_model, .saving = budget->wanted[most] / 2);
    return true;
}

bool serving_rule(struct report *report, const struct failure *failure) {
    const struct framework *framework = framework_in(failure);
    if (!framework || !framework->settings) return false;
    struct budget budget = measure_budget(report, framework, failure);
    /* A leak, a neighbour or a cache that nothing uses is the better answer, where it is the larger. */
    uint64_t leaked =
        failure->growth.sites.count &&
                place_of(failure->process, failure->growth.sites.items[0].history->stack)->category != CATEGORY_KV_CACHE
            ? leaked_bytes(failure)
            : 0;
    uint64_t idle = failure->incident->flags & MEMORY_FROM_BLOCKS ? 0 : SUM_OF(failure->state, idle);
    if ((is_share(leaked, failure, 5) && leaked >= failure->short_by) ||
        failure->ledger[ROW_OTHER_PROCESSES] > budget.all_wanted ||
        (is_share(idle, failure, 5) && idle >= overdraft(&budget)))
        return false;
    return blame_part(report, failure, &budget) || blame_cache(report, failure, &budget) ||
           blame_engine(report, failure, &budget);
}

/* It keeps room for itself by capping PyTorch's allocator, for the whole process. */
bool engines_cap_rule(struct report *report, const struct failure *failure) {
    const struct framework *framework = framework_in(failure);
    if (!framework || framework->sizing != FILLS_CARD) return false;
    uint64_t ledger[LEDGER_ROWS];
    memcpy(ledger, failure->ledger, sizeof ledger);
    ledger[ROW_FREE] = 0;
    struct failure capped = *failure;
    capped.ledger = ledger;
    if (!serving_rule(report, &capped)) return false;
    add_evidence(report, "PyTorch refused it with %s of the card free, so %s has probably capped the allocator.",
                 SIZE(failure->ledger[ROW_FREE]), framework->name);
    return true;
}

void explain_refusal(struct report *report) {
    const struct device *device = report->run.device;
    const uint64_t *ledger = shown_state(device)->ledger;
    struct budget budget = measure_budget(report, report->refuser, NULL);
    bool is_crowded = ledger[ROW_OTHER_PROCESSES] > MAXIMUM(budget.all_wanted, device->total / 20);
    conclude(report, is_crowded ? CAUSE_OTHER_PROCESS : CAUSE_CAPPED,
             "No allocation failed: %s checked its own budget, and stopped.", report->refuser->name);
    if (is_crowded) add_evidence(report, "Other processes held %s of the card.", SIZE(ledger[ROW_OTHER_PROCESSES]));
    if (!propose_settings(report, &budget, CATEGORY_KV_CACHE, NULL))
        PROPOSE(report, quantised_model, .saving = budget.wanted[CATEGORY_WEIGHTS] / 2);
}
