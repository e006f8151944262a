#include "diagnose/setting_values.h"

#include "frameworks/flags.h"
#include "import/gguf.h"
#include "sites/invocation.h"

enum { CONTEXT_STEP = 256 };

/* For kernels that load late, library handles, and the allocator's rounding. */
static uint64_t margin_on(const struct device *device) { return MINIMUM(NEARLY_FULL, device->total / 16); }

/* What the card must still find room for, which is a guess while start-up has not reached the buffers and graphs. */
static uint64_t reserve_for(const struct budget *budget, const struct device *device, uint64_t room) {
    const struct failure *failure = budget->failure;
    if (!failure) return margin_on(device);
    if (!budget->has_failed_itself) return margin_on(device) + MAXIMUM(2 * failure->needed, room / 2);
    enum category category = failure->place->category;
    bool is_early = category == CATEGORY_WEIGHTS || category == CATEGORY_KV_CACHE || category == CATEGORY_GRAPHS;
    uint64_t passing = excess(device->peak_in_use, failure->ledger[ROW_TENSORS] + failure->ledger[ROW_OUTSIDE]);
    return margin_on(device) + (is_early ? MAXIMUM(2 * passing, room / 12) : 0);
}

struct budget measure_budget(const struct report *report, const struct framework *framework,
                             const struct failure *failure) {
    const struct device *device = report->run.device;
    const struct card_state *state = shown_state(device);
    struct budget budget = {framework, failure, .has_failed_itself = failure && failure->place->framework == framework};
    FOR_EACH (block, state->blocks)
        if (!block->is_freed && state->places->of_stack[block->stack].framework == framework)
            budget.wanted[block->category] += block->size;
    FOR_EACH (block, state->direct)
        if (state->places->of_stack[block->stack].framework == framework) budget.wanted[block->category] += block->size;
    FOR_EACH (usage, state->by_site)
        if (state->places->of_stack[usage->stack].framework == framework)
            budget.wanted[CATEGORY_GRAPHS] += usage->private_free;
    FOR_EACH (share, report->shares.list)
        if (share->engine == framework && share->process != report->run.subject && share->awake > share->asleep &&
            !budget.has_failed_itself && failure)
            memcpy(budget.wanted, share->by_category, sizeof budget.wanted);
    for (enum category category = 0; category < CATEGORIES; category++) budget.all_wanted += budget.wanted[category];
    uint64_t room = budget.all_wanted + (failure ? failure->ledger : state->ledger)[ROW_FREE];
    budget.all_allowed = excess(room, reserve_for(&budget, device, room));
    if (!budget.has_failed_itself) return budget;
    budget.wanted[failure->place->category] += failure->needed;
    budget.all_wanted += failure->needed;
    /* As it wakes, it asks for all the rest as well. */
    FOR_EACH (share, report->shares.list) {
        if (share->engine != framework || share->process != failure->process || !share->asleep) continue;
        memcpy(budget.wanted, share->by_category, sizeof budget.wanted);
        budget.all_wanted = share->awake + share->asleep;
    }
    return budget;
}

static uint64_t allowed_for(const struct budget *budget, enum category category) {
    return excess(budget->wanted[category], overdraft(budget));
}

/* A new string: the value that the job's command gives, or NULL. A path is made absolute. */
static char *given_value(const struct process *process, const char *const *spellings, bool is_path) {
    struct invocation invocation = read_invocation(&process->catalog, PROPERTY_INVOCATION);
    struct flag flag = find_flag(invocation.words.items, invocation.words.count, spellings);
    bool is_relative = is_path && flag.at && *flag.value != '/';
    char *value = flag.at
                      ? format_text("%s%s%s", is_relative ? invocation.folder : "", is_relative ? "/" : "", flag.value)
                      : NULL;
    free_invocation(&invocation);
    return value;
}

static uint64_t given_number(const struct process *process, const struct setting *setting) {
    char *value = given_value(process, setting->flags, false);
    long long number = value ? strtoll(value, NULL, 10) : 0;
    free(value);
    return number > 0 ? (uint64_t)number : 0;
}

static struct model_sizes model_of(const struct process *process, const struct framework *framework) {
    char *path = process->catalog.is_from_here ? given_value(process, framework->model_flags, true) : NULL;
    struct model_sizes model = path ? read_gguf(path) : (struct model_sizes){0};
    free(path);
    return model;
}

/* A value, or else a percentage of the old one. Neither if the setting cannot help. */
struct choice {
    char *value;
    uint64_t percent, saving;
    uint64_t slots; /* that the value is divided among */
};

static struct choice whole(uint64_t number, uint64_t saving) {
    return (struct choice){number ? format_text("%" PRIu64, number) : NULL, .saving = saving};
}

static uint64_t count_slots(const struct process *process, const struct setting *setting) {
    struct invocation invocation = read_invocation(&process->catalog, PROPERTY_INVOCATION);
    struct flag flag = find_flag(invocation.words.items, invocation.words.count, setting->slots_flags);
    long slots = flag.at ? strtol(flag.value, NULL, 10) : 1;
    FOR_EACH (word, invocation.words)
        if (setting->pooling_flags && equals_any(*word, setting->pooling_flags)) slots = 1;
    free_invocation(&invocation);
    return (uint64_t)MINIMUM(MAXIMUM(slots, 1), INT16_MAX);
}

static struct choice choose_context(const struct budget *budget, const struct process *process,
                                    const struct setting *setting) {
    uint64_t wanted = budget->wanted[CATEGORY_KV_CACHE], allowed = allowed_for(budget, CATEGORY_KV_CACHE),
             tokens = given_number(process, setting);
    if (!allowed) return (struct choice){0};
    if (!tokens)
        return (struct choice){.percent = (uint64_t)(100.0 * (double)allowed / (double)wanted),
                               .saving = wanted - allowed};
    uint64_t slots = count_slots(process, setting), step = slots * CONTEXT_STEP; /* each slot's share is rounded up */
    struct choice choice =
        whole((uint64_t)((double)tokens * (double)allowed / (double)wanted) / step * step, wanted - allowed);
    choice.slots = slots;
    return choice;
}

/* A layer takes its part of the cache with it. The output counts as one more. */
static struct choice choose_layers(const struct budget *budget, const struct process *process,
                                   const struct setting *setting) {
    struct model_sizes model = model_of(process, budget->framework);
    uint64_t layers = given_number(process, setting), cache = budget->wanted[CATEGORY_KV_CACHE], to_come = 0;
    if (model.layers && (!layers || layers > model.layers)) layers = model.layers + 1;
    FOR_EACH_SETTING (other, budget->framework)
        if (other->lever == LEVER_CONTEXT && !cache && model.layers)
            to_come =
                given_number(process, other) * model.cache_per_token / model.layers * MINIMUM(layers, model.layers);
    uint64_t wanted = budget->wanted[CATEGORY_WEIGHTS] + cache + to_come,
             allowed = excess(wanted, excess(budget->all_wanted + to_come, budget->all_allowed));
    double part = wanted ? (double)allowed / (double)wanted : 0;
    return model.layers ? whole((uint64_t)((double)layers * part), wanted - allowed)
                        : (struct choice){.percent = (uint64_t)(100 * part), .saving = wanted - allowed};
}

/* The cache is as long as the prompt and the answer so far. */
static struct choice choose_new_tokens(const struct failure *failure) {
    const struct catalog *catalog = &failure->process->catalog;
    FOR_EACH (block, failure->state->blocks) {
        const struct shape_record *now = shape_of(catalog, block->shape);
        if (block->category != CATEGORY_KV_CACHE || !now || now->rank < 2) continue;
        uint64_t length = now->sizes[now->rank - 2], shortest = length;
        for (uint32_t stack = failure->state->places->of_stack[block->stack].site->last_stack; stack;
             stack = place_of(failure->process, stack)->next_of_site) {
            const struct shape_record *first =
                shape_of(catalog, failure->process->stack_uses.items[stack].smallest_shape);
            if (first && first->rank == now->rank) shortest = MINIMUM(shortest, first->sizes[now->rank - 2]);
        }
        return whole(MINIMUM(length - shortest, failure->state->step) * 9 / 10, 0);
    }
    return (struct choice){0};
}

/* More tensors of that size were to come, so it is at least halved. */
static struct choice choose_batch(const struct report *report, const struct budget *budget) {
    if (!report->tensor || report->tensor->rank < 2) return (struct choice){0};
    uint64_t wanted = budget->wanted[CATEGORY_ACTIVATIONS], allowed = allowed_for(budget, CATEGORY_ACTIVATIONS),
             size = 1;
    double most = (double)report->tensor->sizes[0] * (double)allowed / (double)MAXIMUM(wanted, 1) / 2;
    while ((double)size * 2 <= most && size < UINT32_MAX) size *= 2;
    return whole(most >= 1 ? size : 0, 0);
}

static uint64_t unused_room(const struct budget *budget) { return excess(budget->all_allowed, budget->all_wanted); }

static struct choice choose_share(const struct report *report, const struct budget *budget) {
    unsigned percent = (unsigned)(100.0 * (double)budget->all_allowed / (double)MAXIMUM(report->run.device->total, 1));
    bool helps =
        budget->failure ? allowed_for(budget, CATEGORY_KV_CACHE) : unused_room(budget) > budget->framework->headroom;
    return helps && percent ? (struct choice){format_text("0.%02u", MINIMUM(percent, 99)), .saving = overdraft(budget)}
                            : (struct choice){0};
}

static struct choice choose_bytes(const struct budget *budget, const struct process *process,
                                  const struct setting *setting) {
    const struct failure *failure = budget->failure;
    if (!failure) /* no share of so small a card is enough */
        return whole(unused_room(budget) > budget->framework->headroom ? 0 : unused_room(budget) / MIB * MIB, 0);
    /* An engine that sizes its own cache does not ask for too much at once. */
    bool was_set =
        given_number(process, setting) || (budget->has_failed_itself && failure->place->phase == PHASE_LOADING &&
                                           failure->place->category == CATEGORY_KV_CACHE);
    return whole(was_set ? allowed_for(budget, CATEGORY_KV_CACHE) / MIB * MIB : 0, overdraft(budget));
}

static struct choice choose_switch(const struct report *report, const struct budget *budget,
                                   const struct setting *setting) {
    if (setting->frees_for_others && (budget->has_failed_itself || !budget->failure)) return (struct choice){0};
    if (setting->needs_batch && report->tensor && report->tensor->rank && report->tensor->sizes[0] == 1)
        return (struct choice){0};
    return (struct choice){.value = format_text("%s", setting->value ? setting->value : "")};
}

static struct choice choose(const struct report *report, const struct budget *budget, const struct setting *setting) {
    const struct process *process = report->run.subject;
    const char *quote = setting->quoted_after && report->exception.message
                            ? strstr(report->exception.message, setting->quoted_after)
                            : NULL;
    if (!budget->failure && setting->lever != LEVER_QUOTED && setting->lever != LEVER_CARD_SHARE &&
        setting->lever != LEVER_BYTES)
        return (struct choice){0};
    switch (setting->lever) {
    case LEVER_SWITCH: return choose_switch(report, budget, setting);
    case LEVER_BYTES: return choose_bytes(budget, process, setting);
    case LEVER_CARD_SHARE: return choose_share(report, budget);
    case LEVER_CONTEXT: return choose_context(budget, process, setting);
    case LEVER_NEW_TOKENS: return choose_new_tokens(budget->failure);
    case LEVER_LAYERS: return choose_layers(budget, process, setting);
    case LEVER_BATCH: return choose_batch(report, budget);
    case LEVER_QUOTED: return whole(quote ? strtoull(quote + strlen(setting->quoted_after), NULL, 10) : 0, 0);
    }
    return (struct choice){0};
}

bool propose_settings(struct report *report, const struct budget *budget, enum category category, const char *part) {
    size_t count = report->remedies.count;
    FOR_EACH_SETTING (setting, budget->framework) {
        if (setting->governs != category || (setting->part && (!part || strcmp(setting->part, part) != 0))) continue;
        struct choice choice = choose(report, budget, setting);
        if (choice.value || choice.percent)
            PROPOSE(report, framework_setting, .change = setting, .value = choice.value,
                    .figure = choice.value ? choice.slots : choice.percent, .saving = choice.saving,
                    .detail = budget->framework);
    }
    return report->remedies.count > count;
}

char *describe_effect(const struct remedy *remedy) {
    uint64_t slots = remedy->value ? remedy->figure : 0;
    if (slots < 2) return format_text("%s", remedy->change->effect);
    return format_text("That is divided among %" PRIu64 " slots, so a prompt and its answer then get at most %" PRIu64
                       " tokens.",
                       slots, (uint64_t)strtoull(remedy->value, NULL, 10) / slots);
}
