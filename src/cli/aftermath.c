#include "cli/aftermath.h"

#include "base/system.h"
#include "base/text.h"
#include "cli/cli.h"
#include "launch/background.h"
#include "launch/process_tree.h"
#include "trace/header.h"
#include "trace/location.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { QUIET_SECONDS = 3, REPORT_SECONDS = 25, COMPACTOR_SECONDS = 5 };

struct aftermath {
    const struct child *child;
    const char *folder;
    uint64_t launch;
};

static void explain_absence(const struct aftermath *after) {
    const struct child *child = after->child;
    size_t heirs = count_heirs(LAUNCH_VARIABLE);
    if (child->trace_error)
        complain("nothing was recorded: no trace could be written in %s (%s)", after->folder,
                 strerror(child->trace_error));
    else if (child->has_begun_trace)
        complain("there is no report: the trace in %s was removed or emptied while the job ran", after->folder);
    else if (heirs)
        complain("%s has left %zu process%s running. Recording goes on, and a failure's report will be saved in %s",
                 child->command[0], heirs, heirs == 1 ? "" : "es", after->folder);
    else if (child->simulator_limit)
        complain("%s", child->simulator_limit);
    else
        complain("nothing was recorded: %s made no CUDA call that vramtrace saw", child->command[0]);
}

/* False if the launch left no trace. */
static bool note_launch_end(const struct aftermath *after) {
    int status = after->child->status;
    if (WIFSIGNALED(status)) trace_note_signal(after->folder, after->child->pid, WTERMSIG(status));
    struct trace_end end = {WIFSIGNALED(status) ? ENDING_SIGNAL : ENDING_EXIT,
                            (uint32_t)(WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status)), wall_clock_ms()};
    struct discovery files;
    free(discover_traces(&files, after->folder));
    bool was_recorded = false;
    FOR_EACH (trace, files.traces) {
        if (trace->header.launch != after->launch) continue;
        TRACE_HEADER_SET(trace->path, launch_end, end);
        was_recorded = true;
    }
    discovery_free(&files);
    return was_recorded;
}

static void write_report(const struct aftermath *after) {
    if (!note_launch_end(after)) {
        explain_absence(after);
        return;
    }
    if (after->child->simulator_limit && after->child->status) complain("%s", after->child->simulator_limit);
    struct report report;
    struct run_options options = {.path = after->folder, .launch = after->launch, .outlines_from = MANY_PROCESSES};
    char *problem = make_report(&report, &options);
    if (problem) {
        complain("%s", problem);
    } else {
        if (report.run.outcome != OUTCOME_HEALTHY) save_report(&report);
        print_report(&report, report.run.outcome == OUTCOME_HEALTHY ? DETAIL_BRIEF : DETAIL_USUAL);
    }
    free(problem);
    free_report(&report);
}

static void await_compactors(const struct aftermath *after) {
    struct discovery files;
    free(discover_traces(&files, after->folder));
    FOR_EACH (trace, files.traces)
        if (trace->header.launch == after->launch) await_compactor(trace->path);
    discovery_free(&files);
}

/* Signals that come at first were meant for the job, as when a scheduler goes through its processes one by one. */
static bool finishes_within(unsigned seconds, void (*work)(const struct aftermath *), const struct aftermath *after,
                            const char *notice) {
    fflush(NULL);
    pid_t worker = fork();
    if (worker <= 0) {
        if (!worker) prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
        work(after);
        if (!worker) _exit(0);
        return true;
    }
    sigset_t all;
    sigfillset(&all);
    uint64_t start = steady_clock_ms();
    int status;
    while (waitpid(worker, &status, WNOHANG) == 0) {
        int number = sigtimedwait(&all, NULL, &(struct timespec){.tv_nsec = 100000000});
        uint64_t waited = (steady_clock_ms() - start) / 1000;
        if (waited < QUIET_SECONDS) continue;
        if (notice) complain("%s", notice);
        notice = NULL;
        if (waited < seconds && number != SIGINT && number != SIGTERM && number != SIGQUIT) continue;
        kill(worker, SIGKILL);
        return false;
    }
    return status == 0;
}

void report_on_job(const struct child *child, const char *folder, uint64_t launch) {
    struct aftermath after = {child, folder, launch};
    char *notice =
        format_text("the job has ended. Its report takes up to %d seconds, and Ctrl-C skips it", REPORT_SECONDS);
    char *quoted = shell_quoted(folder);
    if (finishes_within(REPORT_SECONDS, write_report, &after, notice))
        finishes_within(COMPACTOR_SECONDS, await_compactors, &after, NULL);
    else
        complain("the report was not finished. The trace is safe: %s report %s", program_name(), quoted);
    free(notice);
    free(quoted);
}
