#include "diagnose/tied_batch.h"

#include "base/system.h"
#include "diagnose/frameworks.h"

const struct batch_keys *batch_keys_of(const struct run *run) {
    FOR_EACH_FRAMEWORK (framework)
        if (framework->batch_keys && runs_in(&run->subject->catalog, *framework->paths)) return framework->batch_keys;
    return NULL;
}

/* A flag of the same name is the job's own. */
static struct dial find_key(const struct plan *plan, const char *key) {
    FOR_EACH (setting, plan->facts.settings.list)
        if (setting->origin != FROM_FLAG && strcmp(setting->key, key) == 0) return dial_of(setting, false);
    return (struct dial){0};
}

struct tied_batch find_tied_batch(const struct plan *plan, const struct batch_keys *keys) {
    if (!keys) return (struct tied_batch){0};
    struct tied_batch tied = {keys, find_key(plan, keys->whole), find_key(plan, keys->part),
                              find_key(plan, keys->accumulation)};
    return tied.whole.value || tied.part.value ? tied : (struct tied_batch){0};
}

static bool are_same(const struct dial *a, const struct dial *b) { return a->id && b->id && strcmp(a->id, b->id) == 0; }

void resize_tied_batch(struct plan *plan, struct change *change, const struct tied_batch *tied, const struct dial *dial,
                       uint64_t value) {
    turn_dial(plan, change, dial, value);
    const struct dial *sizes[] = {&tied->part, &tied->whole};
    for (size_t i = 0; dial->is_batch && i < COUNT_OF(sizes); i++)
        if (sizes[i]->value && !are_same(sizes[i], dial))
            turn_dial(plan, change, sizes[i], MAXIMUM(sizes[i]->value * value / dial->value, 1));
}

static void add_accumulation_key(struct plan *plan, struct change *change, const struct batch_keys *keys,
                                 uint64_t parts) {
    const char **sizes = owned_by(plan, allocate(3, sizeof *sizes));
    sizes[0] = keys->whole, sizes[1] = keys->part;
    ACT(change, set_option, .name = keys->accumulation, .value = OWNED_TEXT(plan, "%" PRIu64, parts),
        .siblings = sizes);
}

bool split_tied_batch(struct plan *plan, struct change *change, const struct tied_batch *tied, const struct dial *dial,
                      uint64_t parts) {
    bool is_lowered = !are_same(dial, &tied->whole);
    if (is_lowered) turn_dial(plan, change, dial, dial->value / parts);
    if (tied->accumulation.value)
        turn_dial(plan, change, &tied->accumulation, tied->accumulation.value * parts);
    else if (!tied->accumulation.name && !(tied->whole.value && tied->part.value))
        add_accumulation_key(plan, change, tied->keys, parts);
    if (tied->part.value && !are_same(dial, &tied->part))
        turn_dial(plan, change, &tied->part, MAXIMUM(tied->part.value / parts, 1));
    /* A trainer has its own count, and insists that the two agree. */
    struct dial own = find_accumulation_dial(plan);
    if (own.value && !are_same(&own, &tied->accumulation) && training_of(&plan->report->run))
        turn_dial(plan, change, &own, own.value * parts);
    return is_lowered;
}
