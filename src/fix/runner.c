#include "fix/runner.h"

#include "base/complain.h"
#include "base/text.h"
#include "launch/child.h"
#include "sim/probe/probe.h"
#include "sites/invocation.h"

#include <inttypes.h>

static volatile sig_atomic_t was_interrupted;

static void on_interruption(int number) { was_interrupted = number; }

void catch_interruptions(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        if (signal(numbers[i], on_interruption) == SIG_IGN) signal(numbers[i], SIG_IGN);
}

void interrupt(void) { was_interrupted = SIGINT; }

bool is_interrupted(void) { return was_interrupted; }

json_t *unchanged_job(char *const *command) {
    json_t *words = json_array();
    for (; *command; command++)
        if (json_array_append_new(words, json_string(*command)) != 0)
            fail(EXIT_USAGE, "the command cannot be changed, since a word of it is not UTF-8: %s", *command);
    return json_pack("{so}", "command", words);
}

static void learn_interpreter(struct trial_runner *runner, const struct process *process) {
    if (runner->interpreter || !process || !first_property(&process->catalog, PROPERTY_PYTHON)) return;
    struct invocation invocation = read_invocation(&process->catalog, PROPERTY_INVOCATION);
    if (invocation.program) runner->interpreter = format_text("%s", invocation.program);
    free_invocation(&invocation);
}

char *as_latin1(const char *utf8) {
    char *bytes = allocate(strlen(utf8) + 1, 1), *at = bytes;
    for (const unsigned char *next = (const unsigned char *)utf8; *next; next++) {
        if (*next < 0x80) *at++ = (char)*next;
        if ((*next & 0xc0) == 0x80) *at++ = (char)(next[-1] << 6 | (*next & 0x3f));
    }
    return bytes;
}

struct trial *try_changed_job(struct trial_runner *runner, struct trial_plan plan, const json_t *job) {
    ARRAY(char *) words = {0};
    ARRAY(struct replacement) replacements = {0};
    size_t at;
    const char *path;
    json_t *value;
    json_array_foreach (json_object_get(job, "command"), at, value) PUSH(words, (char *)json_string_value(value));
    json_object_foreach (json_object_get(job, "files"), path, value)
        PUSH(replacements, (struct replacement){path, as_latin1(json_string_value(value))});
    PUSH(words, NULL);
    PUSH(replacements, (struct replacement){0});
    ARRAY(const char *) environment = {0};
    for (const char *const *change = plan.environment; change && *change; change++) PUSH(environment, *change);
    char *lines = json_dumps(json_object_get(job, "watched"), JSON_ENSURE_ASCII);
    char *watched = format_text(WATCHED_VARIABLE "=%s", lines ? lines : "[]");
    PUSH(environment, watched);
    PUSH(environment, NULL);
    plan.environment = environment.items;
    char *label = format_text("trial %u", ++runner->trials);
    plan.command = words.items;
    plan.replacements = replacements.items;
    plan.label = label;
    plan.is_called_off = is_interrupted;

    struct trial *trial = NEW(struct trial);
    run_trial(trial, runner->sandbox, &plan);
    if (trial->start_error) fail_to_start(words.items[0], trial->start_error);
    if (trial->ending == TRIAL_INTERRUPTED) interrupt();
    RAISE(runner->longest_trial_ms, trial->milliseconds);
    learn_interpreter(runner, trial->run.subject);
    free(label);
    free(lines);
    free(watched);
    free(environment.items);
    free(words.items);
    FOR_EACH (each, replacements) free((char *)each->text);
    free(replacements.items);
    return trial;
}

void drop_trial(struct trial *trial) {
    if (trial) end_trial(trial);
    free(trial);
}
