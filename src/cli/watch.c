/* Started by the recorder at a process's first failure. It reports failures as they come, and the one that the process
 * ends on, however it ends. */
#include "base/system.h"
#include "cli/cli.h"
#include "launch/background.h"
#include "run/neighbours.h"
#include "run/outcome.h"
#include "trace/header.h"
#include "trace/supervisor.h"

enum {
    POLL_MS = 25,
    /* Time for a retry to succeed, or for a dying job's traceback to come first. */
    GRACE_MS = 1400,
    /* A long trace takes longer to read, and the report is still due within two seconds. */
    GRACE_WHEN_LONG_MS = 900,
    /* `run` prints the report at the end, so a job that is only slow to exit needs no word from us. */
    SLOW_EXIT_MS = 3500,
    /* Time for a parent to note the signal that ended the process. */
    PARENT_MS = 200,
    /* A dying job waits for the census, and needs this long to end after it. */
    AFTER_CENSUS_MS = 300,
    MAX_FAILURE_REPORTS = 3,
    /* Reading a long trace again and again would take a core from the job. */
    REST_PER_READING = 20,
};

struct watch {
    const char *trace;
    char *folder;
    struct supervisor_id supervisor;
    bool is_supervised, has_outlived_launch;
    struct trace_header header;
    uint32_t alerts_seen;
    unsigned failure_reports;
    uint64_t reported_up_to; /* a position in the trace */
    uint64_t shown_in_full;
};

static bool has_ended(struct watch *watch) {
    const struct trace_header *header = &watch->header;
    if (!trace_header_read(watch->trace, &watch->header)) return true;
    bool has_ended = header->end.how != ENDING_UNKNOWN || !trace_process_is_alive(header);
    if (header->launch_end.how == ENDING_UNKNOWN) {
        watch->is_supervised = is_supervising(watch->supervisor);
    } else {
        watch->has_outlived_launch |= !has_ended || header->end.time > header->launch_end.time;
        watch->is_supervised = !watch->has_outlived_launch;
    }
    return has_ended;
}

static bool ends_soon(struct watch *watch) {
    for (uint64_t until = steady_clock_ms() + SLOW_EXIT_MS; steady_clock_ms() < until; sleep_ms(POLL_MS))
        if (has_ended(watch)) return true;
    return false;
}

static void report_failure(struct watch *watch, const struct report *report, bool has_ended) {
    const struct run *run = &report->run;
    if (watch->failure_reports++ >= MAX_FAILURE_REPORTS) return;
    /* When ranks fail together, the first one's report stands for them all. */
    bool is_first = true;
    FOR_EACH (other, run->processes) {
        const struct incident *incident = *other != run->subject ? fatal_incident(*other) : NULL;
        is_first &= !incident || incident->time > run->incident->time ||
                    (incident->time == run->incident->time && (*other)->header.pid > run->subject->header.pid);
    }
    bool in_full = is_first && !watch->is_supervised && (has_ended || !run->incident->was_overcome);
    save_report(report);
    if (watch->is_supervised) {
        if (!ends_soon(watch)) point_to_report(report);
    } else {
        print_report(report, in_full ? DETAIL_USUAL : DETAIL_BRIEF);
    }
    if (in_full) watch->shown_in_full = run->incident->position;
    if (watch->failure_reports == MAX_FAILURE_REPORTS && !has_ended)
        complain("further failures are counted, and reported only if the job ends on one");
}

static void report_alert(struct watch *watch, bool has_ended) {
    struct report report;
    struct run_options options = {.path = watch->folder,
                                  .launch = watch->header.launch,
                                  .watched = watch->trace,
                                  .shows_alert = true,
                                  .alerts_after = watch->reported_up_to,
                                  .outlines_from = MANY_PROCESSES};
    watch->alerts_seen = watch->header.alerts;
    char *problem = make_report(&report, &options);
    if (!problem) {
        watch->reported_up_to = report.run.subject->records;
        if (report.run.is_requested)
            print_report(&report, DETAIL_USUAL);
        else if (report.run.incident && !(has_ended && watch->is_supervised))
            report_failure(watch, &report, has_ended);
    }
    FOR_EACH (process, report.run.processes)
        if (strcmp((*process)->path, watch->trace) == 0)
            TRACE_HEADER_SET(watch->trace, reported_up_to, (*process)->records);
    free(problem);
    free_report(&report);
}

/* False if the process ended on nothing that concerns us. */
static bool report_ending(const struct watch *watch) {
    struct report report;
    struct run_options options = {.path = watch->folder,
                                  .launch = watch->header.launch,
                                  .watched = watch->trace,
                                  .outlines_from = MANY_PROCESSES};
    char *problem = make_report(&report, &options);
    const struct incident *fatal = NULL;
    FOR_EACH (process, report.run.processes)
        if (!problem && strcmp((*process)->path, watch->trace) == 0) fatal = fatal_incident(*process);
    if (fatal && strcmp(report.run.subject->path, watch->trace) == 0) {
        save_report(&report);
        if (fatal->position == watch->shown_in_full)
            complain("pid %u ended on the failure that is reported above", watch->header.pid);
        else
            print_report(&report, DETAIL_USUAL);
    } else if (fatal) {
        char *first = describe_process(&report.run, report.run.subject);
        complain("pid %u failed too, after %s: see that report, or run vramtrace report", watch->header.pid, first);
        free(first);
    }
    free(problem);
    free_report(&report);
    return fatal != NULL;
}

/* They may have ended since we read their commands. The first reading of a finished trace stores those in it. */
static void store_neighbours(struct watch *watch) {
    if (!trace_header_read(watch->trace, &watch->header) || watch->header.has_appendix ||
        !has_read_a_neighbour(&watch->header))
        return;
    struct run run;
    struct run_options options = {.path = watch->trace};
    free(load_run(&run, &options));
    free_run(&run);
}

static int watch_trace(int argc, char **argv) {
    if (argc != 2 || !strchr(argv[1], '/')) fail(EXIT_USAGE, "watch is started by the recorder: use vramtrace report");
    let_go_of_files(KEEPING_STDERR);
    struct watch watch = {.trace = argv[1], .folder = format_text("%s", argv[1]), .supervisor = find_supervisor()};
    *strrchr(watch.folder, '/') = '\0';

    /* An earlier watcher may have been killed. */
    if (trace_header_read(watch.trace, &watch.header)) watch.reported_up_to = watch.header.reported_up_to;

    for (uint64_t due = 0, rest_until = 0; !has_ended(&watch); sleep_ms(POLL_MS)) {
        uint64_t now = wall_clock_ms();
        unsigned grace = watch.header.compactor == COMPACTOR_NONE ? GRACE_MS : GRACE_WHEN_LONG_MS;
        if (watch.header.alerts != watch.alerts_seen && !due) {
            remember_neighbours(watch.trace);
            TRACE_HEADER_SET(watch.trace, has_read_neighbours, (uint64_t){true});
            due = MAXIMUM(now + grace, rest_until);
        }
        if (due && watch.header.is_taking_census) RAISE(due, now + AFTER_CENSUS_MS);
        if (!due || now < due) continue;
        report_alert(&watch, false);
        due = 0;
        rest_until = now + (wall_clock_ms() - now) * REST_PER_READING;
    }
    if (watch.header.end.how == ENDING_UNKNOWN && !watch.is_supervised) sleep_ms(PARENT_MS);
    bool is_reported = !watch.is_supervised && !is_good_end(watch.header.end) && report_ending(&watch);
    if (!is_reported && watch.header.alerts != watch.alerts_seen) report_alert(&watch, true);
    store_neighbours(&watch);
    uint32_t done = 1;
    TRACE_HEADER_SET(watch.trace, watcher_done, done);
    free(watch.folder);
    return 0;
}

const struct command watch_command = {"watch", watch_trace, "TRACE", NULL, ""};
