#include "fix/runner.h"

#include "base/complain.h"
#include "base/text.h"
#include "launch/child.h"
#include "sim/probe/probe.h"
#include "sites/invocation.h"
#include "trial/layer.h"
#include "trial/progress.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t was_interrupted;

static void on_interruption(int number) { was_interrupted = number; }

void catch_interruptions(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        if (signal(numbers[i], on_interruption) == SIG_IGN) signal(numbers[i], SIG_IGN);
}

void interrupt(void) { was_interrupted = SIGINT; }

bool is_interrupted(void) { return was_interrupted; }

struct candidate *adopt_candidate(struct trial_runner *runner, struct candidate *candidate) {
    PUSH(runner->candidates, candidate);
    return candidate;
}

void free_runner(struct trial_runner *runner) {
    FOR_EACH (candidate, runner->candidates) free_candidate(*candidate);
    free(runner->candidates.items);
    free(runner->interpreter);
    free(runner->tries.items);
}

static void learn_interpreter(struct trial_runner *runner, const struct process *process) {
    if (runner->interpreter || !process || !first_property(&process->catalog, PROPERTY_PYTHON)) return;
    struct invocation invocation = read_invocation(&process->catalog, PROPERTY_INVOCATION);
    if (invocation.program) runner->interpreter = format_text("%s", invocation.program);
    free_invocation(&invocation);
}

bool run_interpreter(const struct trial_runner *runner, const char *const *arguments, int input, int output) {
    ARRAY(const char *) words = {0};
    PUSH(words, runner->interpreter);
    for (; *arguments; arguments++) PUSH(words, *arguments);
    PUSH(words, NULL);
    sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
    pid_t child = fork();
    if (!child) {
        signal(SIGINT, SIG_IGN); /* it is brief, and would answer with a traceback */
        if (dup2(input, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
            !enter_guard(&runner->sandbox->guard, NULL))
            execv(runner->interpreter, (char *const *)words.items);
        _exit(1);
    }
    int status = 1;
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
    signal(SIGCHLD, on_child);
    clear_layer(&runner->sandbox->guard);
    free(words.items);
    return status == 0;
}

/* A mere folder of that name has no origin. */
bool lacks_package(const struct trial_runner *runner, const struct candidate *candidate) {
    static const char program[] =
        "import importlib.util, sys\n"
        "sys.exit(not getattr(importlib.util.find_spec(sys.argv[1].replace('-', '_')), 'origin', 0))";
    for (const char *const *name = candidate->needs.items; name && *name; name++)
        if (!runner->interpreter ||
            !run_interpreter(runner, TEXTS("-B", "-Wignore", "-c", program, *name), STDIN_FILENO, STDERR_FILENO))
            return true;
    return false;
}

const char **environment_with(const struct trial_plan *plan, const char *const *more) {
    ARRAY(const char *) all = {0};
    for (const char *const *change = plan->environment; change && *change; change++) PUSH(all, *change);
    for (; *more; more++) PUSH(all, *more);
    PUSH(all, NULL);
    return all.items;
}

void run_looking_ahead(struct trial_runner *runner, struct trial *trial, struct trial_plan plan, bool is_unchanged) {
    run_trial(trial, runner->sandbox, &plan);
    if (trial->ending != TRIAL_FAILED || trial->run.outcome == OUTCOME_FAILURE || plan.look.is_cautious ||
        !has_skipped(&trial->run) || is_interrupted())
        return;
    complain("the job failed after steps were skipped, so it runs again with none skipped");
    end_trial(trial);
    plan.look.is_cautious = plan.is_quiet = true;
    runner->plan.look.is_cautious |= is_unchanged;
    run_trial(trial, runner->sandbox, &plan);
    trial->has_failed_to_skip = true;
}

struct trial *try_candidate(struct trial_runner *runner, struct trial_plan plan, const struct candidate *candidate) {
    plan = plan_for_candidate(plan, candidate);
    char *lines = json_dumps(candidate->writing.watched, JSON_ENSURE_ASCII);
    char *watched = format_text(WATCHED_VARIABLE "=%s", lines ? lines : "[]");
    const char **environment = environment_with(&plan, TEXTS(watched));
    plan.environment = environment;
    char *label = format_text("trial %u", ++runner->trials);
    plan.label = label;
    plan.is_called_off = is_interrupted;

    struct trial *trial = NEW(struct trial);
    run_looking_ahead(runner, trial, plan, !count_changes(candidate));
    if (trial->start_error) fail_to_start(plan.command[0], trial->start_error);
    if (trial->ending == TRIAL_INTERRUPTED) interrupt();
    RAISE(runner->longest_trial_ms, trial->milliseconds);
    learn_interpreter(runner, trial->run.subject);
    free(label);
    free(lines);
    free(watched);
    free(environment);
    return trial;
}

void drop_trial(struct trial *trial) {
    if (trial) end_trial(trial);
    free(trial);
}
