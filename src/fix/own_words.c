#include "fix/own_words.h"

#include "base/complain.h"

#include <inttypes.h>
#include <wordexp.h>

static bool split(const char *words, wordexp_t *list) {
    return wordexp(words, list, WRDE_NOCMD | WRDE_UNDEF) == 0 && list->we_wordc;
}

void check_own_words(const char *flag, const char *words) {
    char *filled = filled_template(words, 1), *valid = valid_utf8(words);
    wordexp_t list;
    if (strcmp(valid, words) != 0) fail(EXIT_USAGE, "%s: the words are not UTF-8", flag);
    if (!split(strcmp(flag, "--vary") == 0 ? filled : words, &list))
        fail(EXIT_USAGE,
             "%s '%s' is not a list of words as a shell reads them. Put quotes around any with brackets, $, ; or |",
             flag, words);
    wordfree(&list);
    free(valid);
    free(filled);
}

char *filled_template(const char *template, uint64_t value) {
    char *text = NULL;
    for (const char *hole; (hole = strstr(template, "{}")); template = hole + 2)
        append_text(&text, "%.*s%" PRIu64, (int)(hole - template), template, value);
    append_text(&text, "%s", template);
    return text;
}

static char *copy_of(const char *text) { return text ? format_text("%s", text) : NULL; }

static char *label(const struct change *change, const struct did *did) {
    (void)change;
    return format_text("Add %s to the command.", did->names);
}

const struct candidate *with_own_words(struct trial_runner *runner, const struct candidate *base, const char *words) {
    const struct writing *before = &base->writing;
    struct writing writing = {.edit = copy_of(before->edit),
                              .edit_folder = copy_of(before->edit_folder),
                              .is_latin1 = before->is_latin1,
                              .watched = json_incref(before->watched)};
    FOR_EACH (file, before->files) PUSH(writing.files, (struct replacement){copy_of(file->path), copy_of(file->text)});
    for (char **word = before->command.items; *word; word++) PUSH(writing.command, copy_of(*word));
    wordexp_t list;
    if (split(words, &list)) {
        for (char **word = list.we_wordv; *word; word++) PUSH(writing.command, valid_utf8(*word));
        wordfree(&list);
    }
    PUSH(writing.command, NULL);
    struct change change = {.kind = "try", .label = label, .is_workaround = true};
    struct did did = {"words", .places = "", .names = words};
    return adopt_candidate(runner, changed_candidate(base, &change, writing, &did));
}
