/* A setting from a framework's table. The figure is how many slots share its value, or else the
 * percentage to lower it to. */
#include "diagnose/rule.h"
#include "diagnose/setting_values.h"

REMEDY(framework_setting, .price = PRICE_TIME) {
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

REMEDY(fewer_sequences, .price = PRICE_TIME) {
    return format_text("Give generate fewer prompts at once, or fewer beams: the cache shrinks in proportion.");
}

REMEDY(quantised_model, .price = PRICE_RESULTS) {
    return format_text("Serve a smaller or a more heavily quantised model, or spread it over more cards.");
}
