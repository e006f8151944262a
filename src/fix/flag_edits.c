#include "fix/flag_edits.h"

#include "diagnose/dials.h"
#include "frameworks/flags.h"

static struct writing with_flag(const struct writing *before, const char *const *spellings, const char *value) {
    struct writing writing = {0};
    struct flag flag = find_flag(before->command.items, before->command.count - 1, spellings);
    for (char **word = before->command.items; *word; word++) {
        bool is_its = flag.at && word == before->command.items + flag.at;
        PUSH(writing.command,
             is_its ? format_text("%.*s%s", (int)(flag.value - *word), *word, value) : format_text("%s", *word));
    }
    if (!flag.at) {
        PUSH(writing.command, format_text("%s", *spellings));
        PUSH(writing.command, format_text("%s", value));
    }
    PUSH(writing.command, NULL);
    PUSH(writing.files, (struct replacement){0});
    return writing;
}

struct candidate *write_flag(const struct editing *editing, const struct change *change) {
    const struct action *action = change->actions.items;
    bool is_option = action->verb == DO_set_option && action->flags && *action->flags && action->flag_value;
    if (change->actions.count > 1 || (!is_option && action->verb != DO_set_setting)) return NULL;
    char *value = is_option ? format_text("%s", action->flag_value) : format_text("%" PRIu64, action->number);
    const char *const *spellings = is_option ? action->flags : TEXTS(action->setting);
    struct did did = {"flag", .places = "", .names = *spellings};
    struct candidate *candidate =
        changed_candidate(editing->base, change, with_flag(&editing->base->writing, spellings, value), &did);
    free(value);
    return adopt_candidate(editing->runner, candidate);
}

/* The last one counts. */
struct job_settings find_flags(const struct candidate *candidate) {
    char **words = candidate->writing.command.items;
    struct job_settings settings = {0};
    for (size_t at = candidate->writing.command.count - 1; --at;) {
        int length = (int)strcspn(words[at], "=");
        const char *digits = words[at][length] ? words[at] + length + 1 : words[at + 1];
        if (*words[at] != '-' || !digits || digits[strspn(digits, "0123456789")]) continue;
        uint64_t value = strtoull(digits, NULL, 10);
        if (!value) continue;
        char *name = format_text("%.*s", length, words[at]);
        PUSH(settings.list, (struct job_setting){format_text("%s", name), name, key_of_setting(name),
                                                 format_text("%s", ""), .value = value});
    }
    return settings;
}
