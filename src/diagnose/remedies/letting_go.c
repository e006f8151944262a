/* Changes to the variable that keeps the memory. The detail is its struct holder_total. */
#include "diagnose/rule.h"

#include <stdio.h>

static const struct holder_total *holder_of(const struct remedy *remedy) { return remedy->detail; }

/* "at probes.py:15", or if that line is not plain, "in probe.outputs[*]". */
static struct phrase where(const struct remedy *remedy) {
    const struct holder_total *holder = holder_of(remedy);
    struct phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%s %.400s", holder->stored_at ? "at" : "in",
             holder->stored_at ? remedy->site->name : holder->name);
    return phrase;
}

REMEDY(move_kept, .price = PRICE_RESOURCES) {
    return format_text("Stop storing tensors %s, or take them out once they have been used. If they are all needed, "
                       "store them with .cpu() and move each back to use it. That frees %s.",
                       where(remedy).text, SIZE(remedy->saving));
}

REMEDY(clone_view, .price = PRICE_NONE) {
    return format_text("Add .clone() to what is stored %s, so that the rest of each tensor can go. That frees %s.",
                       where(remedy).text, SIZE(remedy->saving));
}

REMEDY(detach_kept, .price = PRICE_NONE) {
    return format_text("Detach what is stored %s: use .detach(), or .item() for one number. That frees up to %s.",
                       where(remedy).text, SIZE(remedy->saving));
}

REMEDY(clear_frames, .price = PRICE_NONE) {
    const struct holder_total *holder = holder_of(remedy);
    if (starts_with(holder->name, "sys.last_"))
        return format_text("Drop the last error's frames: traceback.clear_frames(sys.last_traceback). That frees %s.",
                           SIZE(remedy->saving));
    if (!strchr(holder->name, '[') && !strchr(holder->name, '.'))
        return format_text("Try again after the except block has ended, or call traceback.clear_frames() on the "
                           "exception's __traceback__ first. That frees %s.",
                           SIZE(remedy->saving));
    return format_text("Call traceback.clear_frames(error.__traceback__) before the exception is stored %s, or store "
                       "only its text. That frees %s.",
                       where(remedy).text, SIZE(remedy->saving));
}

REMEDY(break_cycle, .price = PRICE_NONE) {
    return format_text("Break the cycle %s: make the link back a weakref.proxy(), or set it to None when done. Or call "
                       "gc.collect() each time. That frees %s.",
                       holder_of(remedy)->detail, SIZE(remedy->saving));
}

REMEDY(clear_cache, .price = PRICE_NONE) {
    const char *function = strrchr(holder_of(remedy)->name, ' ');
    function = function ? function + 1 : "the function";
    return format_text("Call %s.cache_clear() when you are done, or take lru_cache off it: it keeps its arguments, "
                       "self too, and its results. That frees %s.",
                       function, SIZE(remedy->saving));
}

REMEDY(delete_variable, .price = PRICE_NONE) {
    const char *name = holder_of(remedy)->name, *function_end = strstr(name, "(): ");
    if (starts_with_any(name, TEXTS("Out[", "_oh[")) || name[strspn(name, "_0123456789")] == '\0')
        return format_text("Clear the notebook's stored outputs with %%reset -f out. That frees %s.",
                           SIZE(remedy->saving));
    const char *variable = function_end ? function_end + strlen("(): ") : name;
    const char *others = holder_of(remedy)->detail;
    return format_text("Add del %.*s after its last use%s%.*s%s%s. That frees %s.", (int)variable_length(variable),
                       variable, function_end ? " in " : "", function_end ? (int)(function_end - name) + 2 : 0, name,
                       *others ? ", and do the same for what else leads to it: " : "", others, SIZE(remedy->saving));
}

REMEDY(give_library_less, .price = PRICE_TIME) {
    return format_text("%s belongs to an installed package. Give %s less at a time, or look for its setting that drops "
                       "these results or moves them to the CPU. That frees up to %s.",
                       holder_of(remedy)->name, TARGET(remedy), SIZE(remedy->saving));
}

REMEDY(shelve_models, .price = PRICE_RESOURCES) {
    const char *name = holder_of(remedy)->name;
    return format_text("Move each model to the CPU before it goes into %.*s, and keep neither its optimizer nor its "
                       "gradients. Or save it to a file. That frees %s.",
                       (int)variable_length(name), name, SIZE(remedy->saving));
}
