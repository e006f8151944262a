#include "diagnose/own_switch.h"

#include "diagnose/dials.h"
#include "diagnose/frameworks.h"

/* A bare "checkpoint" is mostly a file of weights. */
#define CHECKPOINTING                                                                                              \
    "(grad(ient)?|act(ivations?)?)_?(check_?point(ing|s)?|ckpt(ing)?|cp|recompute)|checkpoint_(activations|grad)|" \
    "(use|with)_(checkpoint(ing)?|cp|ckpt)|\\brecompute(_activations)?|\\bremat"

/* As code, or NULL if it is no switch or is on already. */
static const char *value_for(const struct job_setting *setting, bool is_recomputing) {
    if (equals_any(setting->word, TEXTS("selective", "none", "off", "no", "disabled")))
        return !*setting->choices || strstr(setting->choices, "full") ? "'full'"
               : strstr(setting->choices, "all")                      ? "'all'"
                                                                      : NULL;
    if (is_recomputing) return NULL;
    if (strcmp(setting->word, "0") == 0) return "1";
    return strcmp(setting->word, "False") == 0 ? "True" : NULL;
}

struct own_switches find_checkpoint_switches(const struct plan *plan, bool is_recomputing) {
    const struct training *trainer = training_of(&plan->report->run);
    struct own_switches switches = {0};
    struct action *next = switches.list;
    FOR_EACH (setting, plan->facts.settings.list) {
        const char *value = setting->word ? value_for(setting, is_recomputing) : NULL;
        bool is_part = equals_any(setting->key, TEXTS("mode", "enable", "enabled", "policy", "level"));
        const char *name = is_part ? setting->context : setting->key;
        if (!value || !contains_any(name, TEXTS("check", "ckpt", "cp", "re")) ||
            !is_named(name, is_part ? CHECKPOINTING : "(" CHECKPOINTING ")(_(mode|enabled?))?$"))
            continue;
        /* A trainer's own is set with its arguments. */
        if (trainer && trainer->checkpointing && strstr(trainer->checkpointing, setting->key)) continue;
        *next++ = (struct action){DO_set_setting, .setting = setting->id, .value = value};
        /* Every model in a zoo has one, so only the first in the code is worth a trial. */
        if (next == switches.list + MOST_OWN_SWITCHES || setting->origin == FROM_CODE) break;
    }
    return switches;
}

char *label_own_switch(const struct change *change, const struct did *did) {
    const char *value = change->actions.items->value;
    char *text = *value == '\'' ? format_text("Set %s to %.*s", did->names, (int)strlen(value) - 2, value + 1)
                                : format_text("Turn %s on", did->names);
    append_text(&text, ", so that the backward pass computes the blocks' activations again.");
    return text;
}

struct action find_own_switch(const struct plan *plan, const char *pattern) {
    FOR_EACH (setting, plan->facts.settings.list)
        if (setting->word && strcmp(setting->word, "False") == 0 && is_named(setting->key, pattern))
            return (struct action){DO_set_setting, .setting = setting->id, .value = "True"};
    return (struct action){0};
}
