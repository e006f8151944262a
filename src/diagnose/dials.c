#include "diagnose/dials.h"

#include "diagnose/batch.h"
#include "diagnose/frameworks.h"
#include "diagnose/room.h"
#include "diagnose/tied_batch.h"

#include <ctype.h>
#include <regex.h>

#define BATCH                                                                                                          \
    "^((\\w+_)?((mini|micro)?batch_?size|bs|bsz|bsize|mbs)(_(per|gpu|train|eval|val|test)\\w*)?|(\\w+_)?(mini|micro)?" \
    "batch|batch_(per_)?(gpu|device)|(samples|ims|imgs|images|videos)_per_(gpu|batch|device))$"
#define BATCH_IF_SHOWN "^(b|mb|(n|num)_(rays|rand))$"
/* Of a loader that fills each batch up to it. */
#define BUDGET \
    "^(max_tokens|(max_)?tokens_per_(batch|gpu)|(max_)?batch_(tokens|bins|frames|duration|len(gth)?)|max_duration)$"
#define NOT_AT_ONCE "^(global|total|effective|nominal|max)_"
#define NOT_A_SIZE "^(num|n|start|log|use)_|(every|per_\\w*)_batch$"
#define PART_OF_BATCH "micro|device|gpu|local"
#define WHOLE_BATCH "^(global|total|effective)_(train_)?(batch(_?size)?|bs)$"
#define ACCUMULATION                                                                                                  \
    "^((n_|num_)?(grad(ient)?s?_?)?acc(um(ulat(ion|e|ive))?)?(_grad)?_(steps?|batches|iters?|freq|counts?|every|num|" \
    "factor)|"                                                                                                        \
    "(n_|num_|grad(ient)?_)acc(um(ulation)?)?|accum(ulate|ulation)?(_grad)?|update_freq|iter_size)$"
#define FOR_EVALUATION "eval|(\\b|_)val(id|_|\\b)|test|predict|infer"

bool is_named(const char *name, const char *pattern) {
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

struct dial dial_of(const struct job_setting *setting, bool is_batch) {
    return (struct dial){setting->name, setting->id, setting->value, is_batch, setting->origin};
}

static const char *trainers_batch(const struct plan *plan) {
    const struct training *framework = training_of(&plan->report->run);
    return !framework ? NULL : is_training(plan) ? framework->batch : framework->evaluation_batch;
}

static bool is_for_evaluation(const struct job_setting *setting) {
    return !strstr(setting->key, "train") &&
           (is_named(setting->key, FOR_EVALUATION) || is_named(setting->context, FOR_EVALUATION));
}

bool is_for_other_phase(const struct plan *plan, const struct job_setting *setting) {
    return is_training(plan) ? is_for_evaluation(setting) : strstr(setting->key, "train") != NULL;
}

/* What overrides a default in the code reaches the loader in its place. */
static bool reaches_loader(const struct plan *plan, const struct job_setting *setting) {
    FOR_EACH (other, plan->facts.settings.list)
        if (setting->origin != FROM_CODE && other->is_loaders && other->value == setting->value &&
            strcmp(other->key, setting->key) == 0)
            return true;
    return setting->is_loaders;
}

enum { IS_NAMED = 1, IS_TRAINERS = 2, IS_LOADERS = 4, IS_SHARED_OUT = 8, IS_SHOWN = 16 };

/* Zero if it cannot be the batch size. Its name only suggests that; the loader and the tensors show it. */
static unsigned likelihood_of_batch(const struct plan *plan, const struct job_setting *setting) {
    const struct loader *loader = &plan->facts.loader;
    const char *key = setting->key, *trainers = trainers_batch(plan);
    bool is_equal = setting->value == loader->batch_size, is_read = loader->batch_size && !loader->has_ended;
    bool has_name =
        contains_any(key, TEXTS("batch", "bs", "_per_")) && is_named(key, BATCH) && !is_named(key, NOT_A_SIZE);
    if (setting->word && (!has_name || is_named(key, NOT_AT_ONCE))) return 0;
    if (!loader->batch_size && is_named(key, BUDGET) && !is_for_other_phase(plan, setting)) return IS_NAMED;
    if (!has_name && setting->is_loaders && is_equal && !contains_any(key, TEXTS("worker", "prefetch", "seed")))
        return IS_SHOWN + IS_LOADERS;
    if (!has_name && (is_read || strlen(key) > 8 || !is_named(key, BATCH_IF_SHOWN))) return 0;
    bool is_loaders = reaches_loader(plan, setting), is_other = is_for_other_phase(plan, setting);
    bool is_shared_out = loader->batch_size && setting->value % loader->batch_size == 0 &&
                         (is_loaders || setting->value == loader->batch_size * count_ranks(&plan->report->run));
    bool is_shown = is_read ? is_equal : leads_with(plan->report, state_of(plan), setting->value);
    if ((is_other && !(is_loaders && is_equal)) || (!is_shown && !is_shared_out && is_named(key, NOT_AT_ONCE)))
        return 0;
    if (!is_shown && !is_shared_out &&
        (!has_name || (is_read && !leads_with(plan->report, state_of(plan), setting->value))))
        return 0;
    if (is_other || !has_name || is_named(key, NOT_AT_ONCE)) return IS_SHARED_OUT;
    bool is_for_phase = (trainers && strcmp(key, trainers) == 0) || is_for_evaluation(setting);
    return IS_NAMED + IS_TRAINERS * is_for_phase + IS_LOADERS * is_loaders +
           (is_shown ? IS_SHOWN : IS_SHARED_OUT * is_shared_out);
}

/* An option that is left open often overrides another setting, once it is given. */
static bool is_left_open(const struct job_setting *setting) {
    return setting->word && setting->origin != FROM_CODE && equals_any(setting->word, TEXTS("None", "-1", "0"));
}

/* One that is left open is taken to have that value, unless it is zero. */
static struct dials rank_dials(const struct plan *plan, likelihood *likelihood_of, bool is_batch, uint64_t if_open) {
    struct dials dials = {0};
    unsigned scores[MOST_DIALS] = {0};
    FOR_EACH (given, plan->facts.settings.list) {
        struct job_setting setting = *given;
        if (is_left_open(given)) setting.value = if_open;
        unsigned score = setting.value ? likelihood_of(plan, &setting) : 0;
        struct dial dial = dial_of(&setting, is_batch);
        size_t at = MOST_DIALS;
        for (; at && scores[at - 1] < score; at--)
            if (at < MOST_DIALS) scores[at] = scores[at - 1], dials.likeliest[at] = dials.likeliest[at - 1];
        if (at < MOST_DIALS) scores[at] = score, dials.likeliest[at] = dial;
    }
    dials.best = scores[0];
    return dials;
}

struct dials likeliest_dials(const struct plan *plan, likelihood *likelihood_of, bool is_batch) {
    return rank_dials(plan, likelihood_of, is_batch, 0);
}

struct dials find_batch_dials(const struct plan *plan) {
    /* A trainer has dozens of open options, and we know which of them is its batch. */
    uint64_t if_open = trainers_batch(plan) ? 0 : plan->facts.loader.batch_size;
    struct dials dials = rank_dials(plan, likelihood_of_batch, true, if_open);
    if (dials.best < IS_SHARED_OUT && trainers_batch(plan)) {
        uint64_t read = plan->facts.loader.batch_size;
        memmove(dials.likeliest + 1, dials.likeliest, (MOST_DIALS - 1) * sizeof *dials.likeliest);
        dials.likeliest[0] = (struct dial){
            trainers_batch(plan), NULL, read ? read : training_of(&plan->report->run)->default_batch, .is_batch = true};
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

/* A name with dots is held against the end of the whole path. */
static unsigned likelihood_of_varied(const struct plan *plan, const struct job_setting *setting) {
    const char *name = plan->facts.vary + strspn(plan->facts.vary, "-+");
    char *key = key_of_setting(name);
    bool has_key = means_the_same(key, setting->key), has_path = strchr(name, '.') && ends_with(setting->name, name);
    free(key);
    return !has_key ? 0 : has_path ? 3 : is_for_other_phase(plan, setting) ? 1 : 2;
}

struct dials find_varied_dials(const struct plan *plan) {
    char *key = key_of_setting(plan->facts.vary);
    struct dials batches = find_batch_dials(plan), named = likeliest_dials(plan, likelihood_of_varied, false);
    bool is_batch = batches.likeliest->value && !strchr(plan->facts.vary, '.') &&
                    (strcmp(key, "batch_size") == 0 || spells(key, TEXTS(batches.likeliest->name)));
    free(key);
    for (struct dial *dial = named.likeliest; dial < named.likeliest + MOST_DIALS && dial->value; dial++)
        for (struct dial *batch = batches.likeliest; batch < batches.likeliest + MOST_DIALS; batch++)
            dial->is_batch |= batch->id && strcmp(batch->id, dial->id) == 0;
    return is_batch ? batches : named;
}

static unsigned likelihood_of_accumulation(const struct plan *plan, const struct job_setting *setting) {
    if (!contains_any(setting->key, TEXTS("acc", "update", "iter")) || !is_named(setting->key, ACCUMULATION)) return 0;
    /* A job with a trainer hands it a default of its own for an open option. */
    return setting->word && training_of(&plan->report->run) ? 0 : 1;
}

/* An open option stands for the first value that is given. */
struct dial find_accumulation_dial(const struct plan *plan) {
    uint64_t given = likeliest_dials(plan, likelihood_of_accumulation, false).likeliest->value;
    return rank_dials(plan, likelihood_of_accumulation, false, MAXIMUM(given, 1)).likeliest[0];
}

struct dial find_whole_batch_dial(const struct plan *plan, const struct dial *part) {
    char *key = key_of_setting(part->name);
    bool is_part = is_named(key, PART_OF_BATCH), is_micro = is_named(key, "micro|^batch_gpu$");
    free(key);
    FOR_EACH (setting, plan->facts.settings.list) {
        if (!contains_any(setting->key, TEXTS("batch", "bs")) || (part->id && strcmp(setting->id, part->id) == 0) ||
            (setting->origin == FROM_CODE && part->origin != FROM_CODE) || setting->value % part->value)
            continue;
        bool is_unset = setting->word && equals_any(setting->word, TEXTS("-1", "None"));
        if (is_named(setting->key, WHOLE_BATCH)
                ? setting->value || (is_unset && is_part)
                : is_micro && setting->value && is_named(setting->key, "^(train_)?batch(_size)?$"))
            return dial_of(setting, false);
    }
    return (struct dial){0};
}

/* 1, 2, 3, 4, 6, 8, 12, 16 and so on. */
static uint64_t round_down(uint64_t value) {
    uint64_t unit = 1;
    while (value / unit >= 4) unit *= 2;
    return value / unit * unit;
}

struct lower_values lower_values_for(uint64_t value, double overflow) {
    enum { MOST_PARTS = 1 << 16 };
    struct lower_values values = {0};
    struct lower_value *next = values.list;
    uint64_t most = MAXIMUM((uint64_t)((double)value / (overflow > 1 ? overflow : 4.0 / 3)), 1);
    for (unsigned dose = 0; dose < DOSES && most && most < value; dose++) {
        uint64_t round = round_down(most), parts = (value + most - 1) / most;
        while (parts < MOST_PARTS && value % parts) parts++;
        uint64_t divisor = value % parts ? round : value / parts;
        *next++ = (struct lower_value){MAXIMUM(round, divisor), dose};
        if (divisor < round) *next++ = (struct lower_value){divisor, dose};
        most = MAXIMUM(round, divisor) * 2 / (3 + dose);
    }
    return values;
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
    struct tied_batch tied = find_tied_batch(plan, batch_keys_of(&plan->report->run));
    resize_tied_batch(plan, add_change(plan, &remedy, kind.key, label_by_wording), &tied, dial, value);
}
