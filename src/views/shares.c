#include "views/shares.h"

static struct share *share_of(struct shares *shares, const struct process *process, uint32_t stack) {
    const struct framework *framework = place_of(process, stack)->framework,
                           *engine = is_engine(framework) ? framework : NULL;
    FOR_EACH (share, shares->list)
        if (share->process == process && share->engine == engine) return share;
    const char *name = engine ? engine->name : process->backward_nodes ? "the trainer" : "the job's own code";
    PUSH(shares->list, (struct share){.name = name, .process = process, .engine = engine});
    return &LAST(shares->list);
}

static void add_block(struct shares *shares, const struct process *process, const struct block *block, bool is_asleep) {
    if (block->is_freed) return;
    struct share *share = share_of(shares, process, block->stack);
    *(is_asleep ? &share->asleep : &share->awake) += block->size;
    share->by_category[block->category] += block->size;
}

/* A cache that the engine maps itself is given back as it falls asleep, and taken again as it wakes. */
static void add_released_cache(struct shares *shares, const struct process *process, const struct device *device,
                               bool is_waking) {
    FOR_EACH (history, device->histories) {
        const struct place *place = place_of(process, (*history)->stack);
        struct share *share =
            place->category == CATEGORY_KV_CACHE ? share_of(shares, process, (*history)->stack) : NULL;
        if (!share || !share->engine || !(share->asleep || is_waking)) continue;
        uint64_t released = excess((*history)->peak, share->by_category[CATEGORY_KV_CACHE]);
        share->asleep += released;
        share->by_category[CATEGORY_KV_CACHE] += released;
    }
}

static int largest_first(const void *a, const void *b) {
    const struct share *first = a, *second = b;
    return COMPARE(second->awake + second->asleep, first->awake + first->asleep);
}

struct shares find_shares(const struct run *run) {
    struct shares shares = {.is_one_moment = true};
    if (!run->device) return shares;
    FOR_EACH (user, run->cards.items[0].users) {
        const struct card_state *state = shown_state(user->device);
        if (run->device->moment.is_taken && !user->device->moment.is_taken) continue;
        shares.is_one_moment &= user->process == run->subject || user->device->moment.is_taken;
        FOR_EACH (block, state->blocks) add_block(&shares, user->process, block, false);
        FOR_EACH (block, state->direct) add_block(&shares, user->process, block, false);
        FOR_EACH (block, state->sleeping) add_block(&shares, user->process, block, true);
        bool failed_on_cache = run->incident && user->process == run->subject &&
                               place_of(run->subject, run->incident->stack)->category == CATEGORY_KV_CACHE;
        add_released_cache(&shares, user->process, user->device, failed_on_cache);
    }
    SORT(shares.list, largest_first);
    while (shares.list.count && LAST(shares.list).awake + LAST(shares.list).asleep < run->device->total / 100)
        shares.list.count--;
    bool has_engine = false;
    uint64_t awake = 0;
    FOR_EACH (share, shares.list) has_engine |= share->engine != NULL, awake += share->awake;
    if (!has_engine || shares.list.count < 2) shares.list.count = 0;
    shares.free = shown_state(run->device)->ledger[ROW_FREE];
    shares.rest = excess(run->device->total, awake + shares.free);
    return shares;
}

char *describe_kinds(const uint64_t by_category[CATEGORIES]) {
    char *text = NULL;
    uint64_t left[CATEGORIES];
    memcpy(left, by_category, sizeof left);
    for (enum category category; left[category = main_category(left)] >= MIB; left[category] = 0)
        append_text(&text, "%s%s %s", text ? ", " : "", category_names[category], SIZE(left[category]));
    return text;
}
