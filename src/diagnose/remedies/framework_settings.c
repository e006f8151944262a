/* A setting from a framework's table. The figure is how many slots share its value, or else the
 * percentage to lower it to. */
#include "diagnose/room.h"
#include "diagnose/setting_values.h"

static char *label(const struct change *change, const struct did *did) {
    const struct setting *setting = change->remedy.change;
    if (setting->owner) return format_text("Call %s() on the VAE, at %s.", setting->name, did->places);
    return format_text("Set %s%s%s.", setting->name, *setting->name == '-' ? " " : "=", change->remedy.value);
}

static void set(struct plan *plan, const struct remedy *remedy) {
    const struct setting *setting = remedy->change;
    const struct incident *incident = remedy->run->incident;
    if (!remedy->value || (setting->owner && (!incident || is_applied(plan, setting->name)))) return;
    struct change *change = add_change(plan, remedy, setting->name, label);
    change->price = describe_effect(remedy);
    if (setting->owner) {
        ACT(change, call_method, .method = OWNED_TEXT(plan, "%s()", setting->name), .stack = incident->stack,
            .owner = setting->owner);
        return;
    }
    /* A trainer that starts the engine puts a word before the name, as in vllm_gpu_memory_utilization. */
    const char **aliases = owned_by(plan, allocate(3, sizeof *aliases));
    aliases[0] = setting->name;
    aliases[1] = OWNED_TEXT(plan, "*_%s", setting->name);
    change->is_adjustable = true;
    ACT(change, set_option, .name = setting->name, .value = remedy->value, .calls = setting->calls, .aliases = aliases,
        .flags = setting->flags, .flag_value = strcmp(remedy->value, "True") == 0 ? NULL : remedy->value);
}

REMEDY(framework_setting, .price = PRICE_TIME, .is_workaround = true, .act = set) {
    const struct setting *setting = remedy->change;
    bool is_flag = *setting->name == '-';
    char *text = setting->owner  ? format_text("Call pipe.%s.%s() first", setting->owner, setting->name)
                 : remedy->value ? format_text("Set %s%s%s", setting->name, is_flag ? " " : "=", remedy->value)
                 : remedy->figure
                     ? format_text("Lower %s to %" PRIu64 "%% of what it was", setting->name, remedy->figure)
                     : format_text("Lower %s", setting->name);
    if (!is_flag && setting->flags && remedy->detail && is_engine(remedy->detail))
        append_text(&text, " (%s in a command)", *setting->flags);
    if (remedy->saving && setting->lever != LEVER_SWITCH) append_text(&text, ", which frees %s", SIZE(remedy->saving));
    char *effect = describe_effect(remedy);
    append_text(&text, ". %s", effect);
    free(effect);
    return text;
}

REMEDY(fewer_sequences, .price = PRICE_TIME, .is_workaround = true) {
    return format_text("Give generate fewer prompts at once, or fewer beams: the cache shrinks in proportion.");
}

REMEDY(quantised_model, .price = PRICE_RESULTS, .is_workaround = true) {
    return format_text("Serve a smaller or a more heavily quantised model, or spread it over more cards.");
}
