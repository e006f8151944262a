#include "diagnose/dials.h"

#include "diagnose/frameworks.h"
#include "diagnose/room.h"

#include <ctype.h>
#include <regex.h>

#define BATCH "^((\\w+_)?(batch_?size|bs|bsz)(_per_\\w+|_train|_eval|_val)?|(\\w+_)?batch)$"
#define NOT_AT_ONCE "^(global|total|effective|num_|n_|max_)"
#define ACCUMULATION "^((grad(ient)?_)?acc(um(ulat(ion|e))?)?(_grad)?_(steps|batches|iters?)|grad_accum)$"
#define FOR_EVALUATION "eval|val(id|_|\\b)|test|predict"

static bool is_named(const char *name, const char *pattern) {
    regex_t compiled;
    if (regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB) != 0) return false;
    bool is_match = regexec(&compiled, name, 0, NULL, 0) == 0;
    regfree(&compiled);
    return is_match;
}

char *key_of_setting(const char *name) {
    name += strspn(name, "-+");
    char *key = format_text("%s", strrchr(name, '.') ? strrchr(name, '.') + 1 : name);
    for (char *at = key; *at; at++) *at = (char)(*at == '-' ? '_' : tolower((unsigned char)*at));
    return key;
}

static struct dial dial_of(const struct job_setting *setting, bool is_batch) {
    return (struct dial){setting->name, setting->id, setting->value, is_batch};
}

static const char *trainers_batch(const struct plan *plan) {
    const struct training *framework = training_of(&plan->report->run);
    return !framework ? NULL : is_training(plan) ? framework->batch : framework->evaluation_batch;
}

/* Zero if it cannot be the batch size. Its name only suggests that; the loader and the tensors show it. */
static unsigned likelihood_of(const struct plan *plan, const struct job_setting *setting) {
    const struct loader *loader = &plan->facts.loader;
    if (!setting->value) return 0;
    const char *key = setting->key, *trainers = trainers_batch(plan);
    bool is_equal = setting->value == loader->batch_size;
    bool has_name = (strstr(key, "batch") || strstr(key, "bs")) && is_named(key, BATCH) && !is_named(key, NOT_AT_ONCE);
    if (setting->is_loaders && (has_name || (is_equal && !contains_any(key, TEXTS("worker", "prefetch", "seed")))))
        return 8 + 4 * has_name + is_equal;
    if (!has_name) return 0;
    bool is_shared_out = loader->batch_size > 1 && setting->value % loader->batch_size == 0;
    if (loader->batch_size && !loader->has_ended && !is_equal && !is_shared_out &&
        !has_first_dimension(plan, setting->value))
        return 0;
    bool trains = strstr(key, "train") != NULL;
    bool evaluates = !trains && (is_named(key, FOR_EVALUATION) || is_named(setting->context, FOR_EVALUATION));
    if (is_training(plan) ? evaluates : trains) return 0;
    return 1 + evaluates + 2 * (trainers && strcmp(key, trainers) == 0) + 3 * is_equal;
}

/* Of those with one key, the first is the one that the job ends up with. */
static const struct job_setting *winner_over(const struct plan *plan, const struct job_setting *setting) {
    FOR_EACH (other, plan->facts.settings.list)
        if (strcmp(other->key, setting->key) == 0) return other->is_in_code && setting->is_in_code ? setting : other;
    return setting;
}

struct batch_dials find_batch_dials(const struct plan *plan) {
    enum { IS_LOADERS = 8, HAS_ITS_VALUE = 3 };
    struct batch_dials dials = {0};
    unsigned best = 0, second = 0;
    FOR_EACH (found, plan->facts.settings.list) {
        unsigned likelihood = likelihood_of(plan, found);
        struct dial dial = dial_of(winner_over(plan, found), true);
        bool is_same = best && strcmp(dial.name, dials.likeliest[0].name) == 0;
        if (likelihood > best && !is_same) dials.likeliest[1] = dials.likeliest[0], second = best;
        if (likelihood > best)
            dials.likeliest[0] = dial, best = likelihood;
        else if (likelihood > second && !is_same)
            dials.likeliest[1] = dial, second = likelihood;
    }
    if (best >= IS_LOADERS) dials.likeliest[1] = (struct dial){0};
    if (best < HAS_ITS_VALUE && trainers_batch(plan)) {
        uint64_t read = plan->facts.loader.batch_size;
        dials.likeliest[1] = dials.likeliest[0];
        dials.likeliest[0] = (struct dial){trainers_batch(plan), NULL,
                                           read ? read : training_of(&plan->report->run)->default_batch, true};
    }
    return dials;
}

static bool spells(const char *key, const char *const *flags) {
    bool is_found = false;
    for (; flags && *flags; flags++) {
        char *other = key_of_setting(*flags);
        is_found |= strcmp(key, other) == 0;
        free(other);
    }
    return is_found;
}

/* Any of a known setting's flags stands for all of them. */
static bool means_the_same(const char *key, const char *other) {
    FOR_EACH_FRAMEWORK (framework)
        FOR_EACH_SETTING (setting, framework)
            if (spells(key, setting->flags) && spells(other, setting->flags)) return true;
    return strcmp(key, other) == 0;
}

struct dial find_varied_dial(const struct plan *plan) {
    char *key = key_of_setting(plan->facts.vary);
    struct batch_dials batches = find_batch_dials(plan);
    struct dial dial = strcmp(key, "batch_size") == 0 ? batches.likeliest[0] : (struct dial){0};
    for (size_t i = 0; i < MOST_BATCH_DIALS && !dial.value; i++)
        if (batches.likeliest[i].value && spells(key, TEXTS(batches.likeliest[i].name))) dial = batches.likeliest[i];
    FOR_EACH (setting, plan->facts.settings.list)
        if (!dial.value && means_the_same(key, setting->key)) dial = dial_of(setting, false);
    free(key);
    return dial;
}

struct dial find_accumulation_dial(const struct plan *plan) {
    FOR_EACH (setting, plan->facts.settings.list)
        if (strstr(setting->key, "acc") && is_named(setting->key, ACCUMULATION)) return dial_of(setting, false);
    return (struct dial){0};
}

void turn_dial(struct plan *plan, struct change *change, const struct dial *dial, uint64_t value) {
    if (dial->id)
        ACT(change, set_setting, .setting = dial->id, .number = value);
    else
        set_for_trainer(plan, change, (struct keyword){dial->name, OWNED_TEXT(plan, "%" PRIu64, value)});
}

static char *word_value(const struct remedy *remedy) {
    return format_text("Set %s to %" PRIu64 ".", ((const struct dial *)remedy->detail)->name, remedy->figure);
}

void plan_value(struct plan *plan, const struct dial *dial, uint64_t value) {
    static const struct remedy_kind kind = {"vary", .word = word_value};
    struct remedy remedy = {&kind, .detail = dial, .figure = value};
    turn_dial(plan, add_change(plan, &remedy, kind.key, label_by_wording), dial, value);
}
