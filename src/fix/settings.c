#include "fix/settings.h"

#include "diagnose/setting_values.h"
#include "fix/editor.h"
#include "frameworks/flags.h"
#include "render/json/values.h"

#include <inttypes.h>

static struct flag find_in_job(const json_t *job, const char *const *spellings) {
    const json_t *command = json_object_get(job, "command");
    size_t count = json_array_size(command);
    char **words = allocate(count, sizeof *words);
    for (size_t at = 0; at < count; at++) words[at] = (char *)json_string_value(json_array_get(command, at));
    struct flag flag = find_flag(words, count, spellings);
    free(words);
    return flag;
}

static void add_sentences(json_t *job, const char *key, const char *sentences) {
    SET(job, key,
        json_sprintf("%s%s%s", text_of(job, key) ? text_of(job, key) : "", text_of(job, key) ? " " : "", sentences));
}

/* A copy of the job. */
static json_t *with_flag(const json_t *job, const char *const *spellings, const char *value, const char *text) {
    json_t *changed = json_deep_copy(job), *command = json_object_get(changed, "command");
    struct flag flag = find_in_job(job, spellings);
    if (flag.at) {
        const char *word = json_string_value(json_array_get(json_object_get(job, "command"), flag.at));
        json_array_set_new(command, flag.at, json_sprintf("%.*s%s", (int)(flag.value - word), word, value));
    } else {
        ADD(command, json_string(*spellings));
        ADD(command, json_string(value));
    }
    json_object_del(changed, "next");
    if (!json_object_get(changed, "edit")) SET(changed, "edit", json_null());
    add_sentences(changed, "text", text);
    return changed;
}

static json_t *describe(const struct remedy *remedy, size_t rank) {
    const struct setting *setting = remedy->change;
    json_t *flags = json_array();
    for (const char *const *flag = setting->flags; flag && *flag; flag++) ADD(flags, json_string(*flag));
    char *effect = describe_effect(remedy);
    json_t *change =
        json_pack("{ss ss so so so so ss sb si}", "name", setting->name, "value", remedy->value, "flags", flags,
                  "calls", json_null(), "owner", text_value(setting->owner), "text",
                  json_sprintf("Set %s%s%s.", setting->name, *setting->name == '-' ? " " : "=", remedy->value), "price",
                  effect, "is_lossy", setting->price == PRICE_RESULTS, "rank", (int)rank);
    free(effect);
    return change;
}

static json_t *change_flag(const json_t *job, const struct remedy *remedy, const json_t *change) {
    const char *name = remedy->change->name;
    json_t *changed = with_flag(job, remedy->change->flags, remedy->value, text_of(change, "text"));
    static const char *const lists[] = {"kinds", "prices"};
    for (size_t i = 0; i < 2; i++) {
        if (!json_object_get(changed, lists[i])) SET(changed, lists[i], json_array());
        ADD(json_object_get(changed, lists[i]), json_string(i ? text_of(change, "price") : name));
    }
    add_sentences(changed, "price", text_of(change, "price"));
    SET(changed, "kind", json_string(name));
    SET(changed, "rank", number(number_of(job, "rank") + number_of(change, "rank") + (text_of(job, "text") != NULL)));
    SET(changed, "is_lossy",
        json_boolean(json_is_true(json_object_get(job, "is_lossy")) || remedy->change->price == PRICE_RESULTS));
    return changed;
}

static json_t *change_setting(const struct trial_runner *runner, const json_t *job, const struct trial *trial,
                              const struct remedy *remedy, size_t rank) {
    const struct setting *setting = remedy->change;
    json_t *change = describe(remedy, rank), *changed = NULL;
    bool takes_value = setting->flags && strcmp(remedy->value, "True") != 0;
    if (takes_value && (!runner->interpreter || find_in_job(job, setting->flags).at)) {
        changed = change_flag(job, remedy, change);
    } else if (runner->interpreter) {
        json_t *answer = ask_editor(runner, job, trial, json_pack("{ss sO}", "with", "setting", "setting", change));
        changed = json_incref(json_array_get(json_object_get(answer, "jobs"), 0));
        json_decref(answer);
    }
    json_decref(change);
    return changed;
}

json_t *change_settings(const struct trial_runner *runner, const json_t *job, const struct trial *trial) {
    json_t *jobs = json_array();
    const json_t *kinds = json_object_get(job, "kinds");
    const char *last = json_string_value(json_array_get(kinds, json_array_size(kinds) - 1));
    FOR_EACH (remedy, trial->report.remedies) {
        if (!remedy->change || !remedy->value) continue;
        /* A second value for a setting takes the place of the first. */
        const json_t *base = last && strcmp(last, remedy->change->name) == 0 ? json_object_get(job, "before") : job;
        json_t *changed = base ? change_setting(runner, base, trial, remedy, json_array_size(jobs)) : NULL;
        if (!changed) continue;
        SET(changed, "before", json_deep_copy(base));
        ADD(jobs, changed);
    }
    return jobs;
}

/* Any of a known setting's names stands for all of them. */
static const char *const *spellings_of(const char *const *names) {
    char *words[] = {"", NULL, ""};
    FOR_EACH_FRAMEWORK (framework)
        FOR_EACH_SETTING (setting, framework)
            for (const char *const *name = names; *name; name++) {
                words[1] = (char *)*name;
                if (find_flag(words, 3, setting->flags).at) return setting->flags;
            }
    return names;
}

json_t *vary_flag(const struct trial_runner *runner, const json_t *job, uint64_t value) {
    char *name = format_text("--%s", runner->vary + strspn(runner->vary, "-"));
    for (char *at; (at = strchr(name, '_'));) *at = '-';
    const char *const *spellings = spellings_of(TEXTS(name, name + 1));
    struct flag flag = find_in_job(job, spellings);
    json_t *answer = json_pack("{ss sI s[]}", "name", *spellings, "value",
                               flag.at ? MAXIMUM(strtoll(flag.value, NULL, 10), 0) : 0, "jobs");
    char *digits = format_text("%" PRIu64, value), *text = format_text("Set %s to %s.", *spellings, digits);
    if (value) ADD(json_object_get(answer, "jobs"), with_flag(job, spellings, digits, text));
    free(text);
    free(digits);
    free(name);
    return answer;
}
