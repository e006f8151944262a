#include "diagnose/frameworks.h"

#include "base/system.h"

#include <ctype.h>

bool runs_in(const struct catalog *catalog, const char *part_of_path) {
    FOR_EACH (frame, catalog->python)
        if (strstr(catalog_text(catalog, frame->file), part_of_path)) return true;
    return false;
}

const struct training *training_of(const struct run *run) {
    const struct training *outermost = NULL;
    FOR_EACH_FRAMEWORK (framework) {
        if (!framework->training || (outermost && outermost->depth > framework->training->depth)) continue;
        for (const char *const *path = framework->paths; *path; path++)
            if (runs_in(&run->subject->catalog, *path)) outermost = framework->training;
    }
    return outermost;
}

bool release_has(const struct catalog *catalog, const char *file, const char *word) {
    enum { LONGEST_FILE = 1 << 20 };
    char *package = format_text("%.*s", (int)strcspn(file + 1, "/") + 2, file), *there = NULL;
    FOR_EACH (frame, catalog->python) {
        const char *path = catalog_text(catalog, frame->file), *last = NULL;
        for (const char *at = path; !there && (at = strstr(at, package)); at++) last = at;
        if (last) there = format_text("%.*s%s", (int)(last - path), path, file);
    }
    char *here = there ? path_from_here(catalog, there) : NULL, *text = allocate(LONGEST_FILE, 1);
    bool has_word = here && read_small_file(here, text, LONGEST_FILE) && strstr(text, word);
    free(text);
    free(here);
    free(there);
    free(package);
    return has_word;
}

bool runs_function(const struct catalog *catalog, const char *name) {
    FOR_EACH (frame, catalog->python)
        if (strcmp(catalog_text(catalog, frame->function), name) == 0) return true;
    return false;
}

const struct trainer_switch *find_trainer_switch(const struct plan *plan, const struct trainer_switch *each) {
    const struct catalog *catalog = &plan->report->run.subject->catalog;
    for (; each && each->keyword.name; each++)
        if ((!each->runs || runs_in(catalog, each->runs)) &&
            (!each->file || release_has(catalog, each->file, each->word)))
            return each;
    return NULL;
}

/* A command takes a string without its quotes, and a dict as JSON. */
static char *as_word(const char *python) {
    char *word = *python == '"' ? format_text("%.*s", (int)strlen(python) - 2, python + 1) : format_text("%s", python);
    for (char *at = word; *python == '{' && *at; at++) *at = (char)tolower((unsigned char)*at);
    return word;
}

struct action *set_for_trainer(struct plan *plan, struct change *change, struct keyword keyword) {
    const struct training *framework = training_of(&plan->report->run);
    const char **flags = owned_by(plan, allocate(2, sizeof *flags));
    if (framework->parsers) *flags = OWNED_TEXT(plan, "--%s", keyword.name);
    ACT(change, set_option, .name = keyword.name, .value = keyword.value, .calls = framework->calls,
        .siblings = framework->usual, .parsers = framework->parsers, .flags = flags,
        .flag_value = owned_by(plan, as_word(keyword.value)));
    return &LAST(change->actions);
}

bool stack_calls(const struct catalog *catalog, uint32_t stack, const char *part_of_path, const char *function) {
    for (uint64_t at = catalog->stacks.items[stack].python; at; at = catalog->python.items[at].caller)
        if ((!function || strcmp(catalog_text(catalog, catalog->python.items[at].function), function) == 0) &&
            strstr(catalog_text(catalog, catalog->python.items[at].file), part_of_path))
            return true;
    return false;
}

bool stack_runs_in(const struct process *process, uint32_t stack, const char *part_of_path) {
    return stack_calls(&process->catalog, stack, part_of_path, NULL);
}
