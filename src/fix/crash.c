#include "fix/crash.h"

#include "base/complain.h"
#include "base/secrets.h"
#include "base/text.h"
#include "passes/exceptions.h"
#include "render/json/values.h"
#include "sim/probe/probe.h"
#include "trial/progress.h"

enum { LONGEST_MESSAGE = 400 };

const char *crash_of(const struct trial *trial) {
    const char *found = NULL;
    if (trial->ending != TRIAL_FAILED) return NULL;
    FOR_EACH (each, trial->run.processes) {
        const struct catalog *catalog = &(*each)->catalog;
        if (!uncaught_exception(catalog) && !(catalog->exceptions.count && (*each)->ends_with_traceback)) continue;
        const char *text = catalog_text(catalog, LAST(catalog->exceptions).text);
        if (!ends_on_other_matter(*each) && trial->run.outcome == OUTCOME_FAILURE) return NULL;
        if (framework_that_refuses(text)) return NULL;
        if (!found || *each == trial->run.subject) found = text;
    }
    return found;
}

bool have_same_crash(const struct trial *a, const struct trial *b) {
    return crash_of(a) && crash_of(b) && differ_only_in_numbers(crash_of(a), crash_of(b));
}

static const char *text_of(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

/* NULL unless it crashed in the same way. */
static json_t *watch_again(struct trial_runner *runner, struct trial_plan plan, const struct trial *first) {
    complain("the job crashes, so it runs once more to show where");
    char *folder = new_trial_folder(runner->sandbox), *variable = format_text(CRASH_VARIABLE "=%s/crash", folder);
    const char **environment = environment_with(&plan, TEXTS(variable));
    plan.environment = environment;
    plan.is_quiet = true;
    plan.wants_report = plan.wants_names = false;
    plan.has_shown_enough = NULL;
    plan.seconds = (unsigned)MINIMUM(plan.seconds, 3 * first->milliseconds / 1000 + 30);
    plan.is_called_off = is_interrupted;
    struct trial *trial = NEW(struct trial);
    run_trial(trial, runner->sandbox, &plan);
    if (trial->ending == TRIAL_INTERRUPTED) interrupt();
    json_t *facts = have_same_crash(first, trial) ? json_load_file(strchr(variable, '=') + 1, 0, NULL) : NULL;
    drop_trial(trial);
    free(environment);
    free(variable);
    free(folder);
    return facts;
}

/* A complaint about sizes can come only from made-up sizes. Any other may come from any made-up value. */
static char *doubt_crash(const struct trial *trial, bool is_about_sizes) {
    if (trial->simulator_limit) return format_text("The reason may be that %s.", trial->simulator_limit);
    FOR_EACH (process, trial->run.processes) {
        struct progress progress = read_progress(*process);
        uint32_t stack = made_up_shape_stack(&progress);
        if (!stack && !is_about_sizes) stack = progress.reading_stack;
        if (stack)
            return format_text("It may not happen on a real card: what the job reads back at %s is made up here.",
                               place_of(*process, stack)->site->name);
    }
    return NULL;
}

struct crash examine_crash(struct trial_runner *runner, struct trial_plan plan, const struct trial *trial) {
    const char *exception = crash_of(trial);
    if (!exception) return (struct crash){0};
    json_t *seen = is_interrupted() ? NULL : watch_again(runner, plan, trial), *site = json_object_get(seen, "site");
    size_t length = strcspn(exception, ":");
    char *type = format_text("%.*s", (int)length, exception), message[LONGEST_MESSAGE];
    const char *words = seen ? text_of(seen, "message") : exception + length + strspn(exception + length, ": ");
    mask_secrets(message, sizeof message, words, IN_COMMAND);
    json_t *operands = json_object_get(seen, "operands"), *operand;
    bool is_about_sizes = false;
    size_t at;
    json_array_foreach (operands, at, operand) is_about_sizes |= json_object_get(operand, "size") != NULL;
    /* A DataLoader's worker sees nothing of the card. */
    struct crash crash = {.doubt = json_object_get(seen, "is_workers") ? NULL : doubt_crash(trial, is_about_sizes)};
    crash.facts = json_pack("{so so sO? sO? so so}", "type", text_value(type), "message", text_value(message), "site",
                            json_object_size(site) ? site : NULL, "call", json_object_get(seen, "call"), "operands",
                            operands ? json_incref(operands) : json_array(), "doubt", text_value(crash.doubt));
    json_decref(seen);
    free(type);
    return crash;
}

void free_crash(struct crash *crash) {
    json_decref(crash->facts);
    free(crash->doubt);
    *crash = (struct crash){0};
}

static void append_line(char **text, const char *before, const json_t *site, const char *after) {
    if (json_object_get(site, "line"))
        append_text(text, "%s%s:%lld%s", before, basename(text_of(site, "file")),
                    json_integer_value(json_object_get(site, "line")), after);
}

static void append_site(char **text, const json_t *site) {
    const json_t *inside = json_object_get(site, "inside");
    append_line(text, " at ", inside ? inside : site, "");
    if (inside) append_line(text, " (called from ", site, ")");
}

static void put_text(struct terminal *terminal, enum style style, int indent, char *text) {
    put(terminal, PLAIN, "%*s", indent, "");
    put_wrapped(terminal, style, indent ? indent + 2 : 0, text);
    free(text);
}

static char *describe_operand(const json_t *operand) {
    char *shape = json_dumps(json_object_get(operand, "shape"), 0);
    char *text = format_text("%s %s", text_of(operand, "dtype"), shape);
    const json_t *origin = json_object_get(operand, "origin");
    if (origin)
        append_text(&text, ", whose %lld comes from %s", json_integer_value(json_object_get(operand, "size")),
                    text_of(origin, "call"));
    append_site(&text, origin);
    free(shape);
    return text;
}

void render_crash(struct terminal *terminal, const struct crash *crash) {
    const json_t *facts = crash->facts, *operands = json_object_get(facts, "operands"), *operand;
    char *headline = format_text("vramtrace: %sthe job crashes", crash->doubt ? "on the simulator, " : "");
    append_site(&headline, json_object_get(facts, "site"));
    append_text(&headline, ", and not for lack of memory");
    put_text(terminal, ALARM, 0, headline);
    end_line(terminal);
    put_text(terminal, PLAIN, 2, format_text("%s: %s", text_of(facts, "type"), text_of(facts, "message")));
    if (json_array_size(operands))
        put_text(terminal, PLAIN, 2, format_text("The tensors given to %s:", text_of(facts, "call")));
    size_t at;
    json_array_foreach (operands, at, operand) put_text(terminal, CODE, 4, describe_operand(operand));
    put_text(terminal, PLAIN, 2,
             format_text("%s", crash->doubt ? crash->doubt
                                            : "No card and no saving of memory would get the job past that. Mend it "
                                              "first, and then ask again, since it may change what the job needs."));
}
