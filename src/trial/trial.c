#include "trial/trial.h"

#include "base/complain.h"
#include "base/files.h"
#include "base/size.h"
#include "base/system.h"
#include "base/text.h"
#include "launch/child.h"
#include "launch/process_tree.h"
#include "sim/probe/probe.h"
#include "trace/location.h"
#include "trace/options.h"
#include "trace/supervisor.h"
#include "trial/ahead.h"
#include "trial/family.h"
#include "trial/layer.h"
#include "trial/output.h"
#include "trial/requests.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { POLL_MS = 20, SHORTEST_REST_MS = 100, NAMES_WAIT_MS = 8000, LINE_EVERY_MS = 10000, REDRAW_EVERY_MS = 500 };

const char *const trial_ending_keys[] = {"stopped",        "finished",  "failed",      "write_denied",
                                         "network_denied", "timed_out", "interrupted", "host_full"};

struct supervisor {
    const struct sandbox *sandbox;
    const struct trial_plan *plan;
    struct trial *trial;
    struct output output;
    pid_t pid;
    uint64_t start, events, last_event, last_line;
    uint64_t busy_at, busy_ticks; /* when the job was last seen to use a processor */
};

static int confine(struct child *child) {
    const struct supervisor *supervisor = child->context;
    const struct trial_plan *plan = supervisor->plan;
    int nothing = plan->is_quiet ? open("/dev/null", O_RDWR | O_CLOEXEC) : -1;
    if (plan->is_quiet && (dup2(nothing, STDIN_FILENO) < 0 || dup2(nothing, STDOUT_FILENO) < 0)) return errno;
    if (plan->keeps_stdout_clear && !plan->is_quiet && dup2(STDERR_FILENO, STDOUT_FILENO) < 0) return errno;
    if (dup2(supervisor->output.pipe[1], STDERR_FILENO) < 0) return errno;
    if (plan->folder && chdir(plan->folder) != 0) return errno;
    return enter_guard(&supervisor->sandbox->guard, plan->command);
}

static bool redraws_progress(const struct trial_plan *plan) {
    return plan->label && plan->is_quiet && isatty(STDERR_FILENO);
}

static void append_looking(char **text, const struct process *process) {
    struct ahead ahead = read_ahead(process);
    const struct look *look = main_look(&ahead);
    char *coverage = look && look->ending != LOOK_ONE_SHAPE ? describe_coverage(look) : NULL;
    if (coverage) append_text(text, ", looked through %s", coverage);
    free(coverage);
    free_ahead(&ahead);
}

static void show_progress(struct supervisor *supervisor, const struct run *run, uint64_t elapsed) {
    const struct trial_plan *plan = supervisor->plan;
    if (!plan->label || elapsed < supervisor->last_line + (redraws_progress(plan) ? REDRAW_EVERY_MS : LINE_EVERY_MS))
        return;
    supervisor->last_line = elapsed;
    char *text = format_text("%s: %" PRIu64 " s", plan->label, elapsed / 1000);
    if (run->device)
        append_text(&text, ", pass %" PRIu64 ", peak %s", run->subject->steps, SIZE(run->device->peak_in_use));
    if (run->device && plan->look.steps) append_looking(&text, run->subject);
    fprintf(stderr, redraws_progress(plan) ? "\rvramtrace: %s\033[K" : "vramtrace: %s\n", text);
    free(text);
}

/* A server never ends. It may listen while it still loads or compiles, so it must also be idle. */
static bool is_waiting(struct supervisor *supervisor, const struct run *run, uint64_t elapsed) {
    enum { QUIET_MS = 4000, IDLE_TICKS = 20 };
    if (!run->engine || !has_kv_cache(run) || run->outcome != OUTCOME_HEALTHY || !run->subject->is_alive) return false;
    uint64_t ticks = tree_ticks(supervisor->pid);
    if (ticks - supervisor->busy_ticks > IDLE_TICKS) supervisor->busy_ticks = ticks, supervisor->busy_at = elapsed;
    return elapsed >= MAXIMUM(supervisor->busy_at, supervisor->last_event) + QUIET_MS &&
           is_open_to_requests(supervisor->pid);
}

static bool is_done(struct supervisor *supervisor) {
    const struct trial_plan *plan = supervisor->plan;
    if (!plan->has_shown_enough) return false;
    struct run run;
    char *problem = load_run(&run, &supervisor->trial->options);
    uint64_t elapsed = steady_clock_ms() - supervisor->start, events = 0;
    FOR_EACH (process, run.processes) events += (*process)->events;
    if (events != supervisor->events) supervisor->last_event = elapsed;
    supervisor->events = events;
    show_progress(supervisor, &run, elapsed);
    supervisor->trial->is_waiting = !problem && is_waiting(supervisor, &run, elapsed);
    bool is_enough =
        !problem && (supervisor->trial->is_waiting || plan->has_shown_enough(&run, elapsed, plan->context));
    free(problem);
    free_run(&run);
    return is_enough;
}

/* A change that moves tensors to the host may take more than this machine has. */
static bool is_host_nearly_full(void) { return host_memory_room() < 256 * MIB; }

static bool was_interrupted(void) {
    sigset_t all;
    sigfillset(&all);
    int signal = sigtimedwait(&all, NULL, &(struct timespec){0});
    if (signal == SIGTSTP) raise(SIGSTOP);
    return signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT;
}

static enum trial_ending follow(struct child *child) {
    struct supervisor *supervisor = child->context;
    uint64_t next_look = 0, deadline = supervisor->start + (uint64_t)supervisor->plan->seconds * 1000;
    for (bool is_enough = false;; relay_output(&supervisor->output, is_enough ? 0 : POLL_MS)) {
        if (was_interrupted() || (supervisor->plan->is_called_off && supervisor->plan->is_called_off()))
            return TRIAL_INTERRUPTED;
        if (waitpid(child->pid, &child->status, WNOHANG) != 0) return child->status ? TRIAL_FAILED : TRIAL_FINISHED;
        if (is_enough) return TRIAL_STOPPED;
        if (is_host_nearly_full()) return TRIAL_HOST_FULL;
        if ((supervisor->trial->denial = why_no_room(supervisor->sandbox))) return TRIAL_WRITE_DENIED;
        uint64_t now = steady_clock_ms();
        if (now >= deadline) return is_done(supervisor) ? TRIAL_STOPPED : TRIAL_TIMED_OUT;
        if (now < next_look) continue;
        is_enough = is_done(supervisor);
        /* Each look reads the whole trace, so looks take no more than a third of the time. */
        uint64_t spent = excess(steady_clock_ms(), now);
        next_look = now + spent + MAXIMUM(2 * spent, SHORTEST_REST_MS);
    }
}

static void take_report(struct trial *trial) {
    free_report(&trial->report);
    char *problem = make_report(&trial->report, &trial->options);
    if (problem) {
        free_report(&trial->report);
        trial->report = (struct report){0};
    }
    free(problem);
}

/* The probe looks out for the file. */
static void take_report_with_names(struct trial *trial) {
    char *request = format_text("%s/names", trial->folder);
    close(open(request, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    free(request);
    for (uint64_t until = steady_clock_ms() + NAMES_WAIT_MS; steady_clock_ms() < until; sleep_ms(SHORTEST_REST_MS)) {
        take_report(trial);
        const struct run *run = &trial->report.run;
        const struct census *census = run->device ? named_state(run->device)->census : NULL;
        if (!run->device || !run->device->has_blocks || (census && census->state != CENSUS_BEGUN)) return;
    }
}

static void supervise(struct child *child) {
    struct supervisor *supervisor = child->context;
    struct trial *trial = supervisor->trial;
    const struct trial_plan *plan = supervisor->plan;
    supervisor->start = steady_clock_ms();
    supervisor->pid = child->pid;
    trial->ending = follow(child);
    trial->is_waiting &= trial->ending == TRIAL_STOPPED;
    trial->milliseconds = steady_clock_ms() - supervisor->start;
    trial->idle_milliseconds = trial->milliseconds - supervisor->last_event;
    /* Once it is killed, a report is about that. */
    bool is_running = trial->ending == TRIAL_STOPPED || trial->ending == TRIAL_TIMED_OUT;
    if (plan->wants_report && is_running) (plan->wants_names ? take_report_with_names : take_report)(trial);
    end_family(child->pid);
    while (relay_output(&supervisor->output, 0)) continue;
    if (plan->wants_report && !is_running) take_report(trial);
    if (redraws_progress(plan)) fputs("\r\033[K", stderr);
}

/* The probe looks for each at its own path below this folder. */
static void lay_out_replacements(const struct replacement *replacements, const char *trial_folder) {
    char *root = format_text("%s/replaced", trial_folder);
    for (const struct replacement *each = replacements; each && each->path; each++) {
        char *path = format_text("%s%s", root, each->path), *name = strrchr(path, '/');
        *name = '\0';
        make_folders(path);
        *name = '/';
        FILE *file = fopen(path, "wex");
        if (!file || fputs(each->text, file) < 0 || fclose(file) != 0)
            fail(1, "cannot write %s: %s", path, strerror(errno));
        free(path);
        setenv(REPLACED_VARIABLE, root, 1);
        unsetenv("PYTHONPYCACHEPREFIX"); /* the probe knows compiled files only by their usual place */
    }
    free(root);
}

static void set_probe(const struct trial_plan *plan, const char *folder) {
    const struct look_plan *look = &plan->look;
    char *wishes =
        format_text("[%u, %u, %u, %u, %" PRIu64 ", %" PRIu64 ", %u, %d]", look->steps, look->patience, look->seconds,
                    look->seconds_to_finish, look->least, look->room, look->whole_seconds, look->is_cautious);
    char *request = format_text("%s/names", folder);
    if (look->steps) setenv(AHEAD_VARIABLE, wishes, 1);
    if (plan->wants_names) setenv(NAMES_REQUEST_VARIABLE, request, 1);
    if (plan->wants_report) unsetenv("VRAMTRACE_NAMES");
    if (plan->wants_report) setenv(SETTINGS_VARIABLE, folder, 1);
    lay_out_replacements(plan->replacements, folder);
    free(wishes);
    free(request);
}

static void set_environment(const struct sandbox *sandbox, const struct trial_plan *plan, const char *folder) {
    unsetenv("CUDA_VISIBLE_DEVICES");   /* it names real cards, or hides them all */
    setenv("PYTHONUNBUFFERED", "1", 0); /* the job is killed, with whatever it has not flushed */
    for (const char *const *change = plan->environment; change && *change; change++) putenv((char *)*change);
    static struct launch launch;
    launch_begin(&launch);
    launch_export(&launch);
    become_supervisor();
    unsetenv("VRAMTRACE_STACKS");
    setenv(MAX_SIZE_VARIABLE, "1T", 1); /* the replay needs every event */
    point_environment_at(sandbox, folder);
    set_probe(plan, folder);
}

/* libc changes the list in place, but never frees a string of it. */
static char **save_environment(void) {
    ARRAY(char *) saved = {0};
    for (char **entry = environ; entry && *entry; entry++) PUSH(saved, *entry);
    PUSH(saved, NULL);
    return saved.items;
}

static void restore_environment(char **saved) {
    clearenv();
    for (char **entry = saved; *entry; entry++) putenv(*entry);
    free(saved);
}

void run_trial(struct trial *trial, struct sandbox *sandbox, const struct trial_plan *plan) {
    *trial = (struct trial){.folder = new_trial_folder(sandbox)};
    trial->traces = format_text("%s/traces", trial->folder);
    trial->options = (struct run_options){.path = trial->traces, .all_launches = true, .extent = EXTENT_EVERYTHING};
    struct supervisor supervisor = {sandbox, plan, trial, .output.is_quiet = plan->is_quiet};
    if (pipe2(supervisor.output.pipe, O_CLOEXEC) != 0) fail(1, "cannot make a pipe: %s", strerror(errno));
    /* An automounter must do its work before the job gets its own view of the files. */
    for (char **word = plan->command; *word; word++)
        (void)!access(strchr(*word, '/') ? strchr(*word, '/') : *word, F_OK);
    struct child child = {.command = plan->command,
                          .is_recorded = true,
                          .card = plan->card,
                          .is_probed = true,
                          .confine = confine,
                          .supervise = supervise,
                          .context = &supervisor};
    char *architecture = format_text("architecture=%u.%u", plan->architecture / 10, plan->architecture % 10);
    if (plan->architecture) PUSH(child.sim_options, architecture);
    char **environment = save_environment();
    set_environment(sandbox, plan, trial->folder);
    trial->start_error = try_child(&child);
    restore_environment(environment);
    clear_layer(&sandbox->guard);
    free(architecture);
    free(child.sim_options.items);
    close(supervisor.output.pipe[0]);
    close(supervisor.output.pipe[1]);
    read_last_words(&supervisor.output, &sandbox->guard, trial);
    trial->status = child.status;
    trial->simulator_limit = child.simulator_limit;
    free(load_run(&trial->run, &trial->options));
}

void end_trial(struct trial *trial) {
    free_report(&trial->report);
    free(trial->last_words);
    free_run(&trial->run);
    remove_folder(trial->folder);
    free(trial->folder);
    free(trial->traces);
    free(trial->denial);
}
