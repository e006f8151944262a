#include "cli/attach.h"

#include "attach/injection.h"
#include "base/command.h"
#include "base/files.h"
#include "base/system.h"
#include "base/text.h"
#include "cli/cli.h"
#include "launch/background.h"
#include "launch/process_tree.h"
#include "trace/header.h"
#include "trace/location.h"
#include "trace/options.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

enum { POLL_MS = 20 };

static uint64_t duration_argument(const char *text) {
    char *unit;
    double value = strtod(text, &unit);
    unit += strspn(unit, " ");
    double seconds = value * (!*unit || strchr("sS", *unit) ? 1
                              : strcasecmp(unit, "ms") == 0 ? 0.001
                              : strchr("mM", *unit)         ? 60
                              : strchr("hH", *unit)         ? 3600
                                                            : 0);
    if (!(seconds >= 0.001 && seconds < 1e9))
        fail(EXIT_USAGE, "--duration '%s' is not a time such as 30, 90s or 5m", text);
    return (uint64_t)(seconds * 1000);
}

/* DataLoader workers inherit the libraries and never use them. */
static bool may_use_cuda(pid_t pid) {
    char *path = format_text("/proc/%d/comm", pid), name[32];
    read_small_file(path, name, sizeof name);
    free(path);
    struct target target = {.pid = pid, .memory = -1};
    read_regions(&target);
    bool has_cuda = find_library(&target, "libcuda", true) || find_library(&target, "libc10_cuda", true);
    close_target(&target);
    return has_cuda && !starts_with(name, "pt_data_worker");
}

static bool has_rank(pid_t pid) {
    static char variables[1 << 16];
    char *path = format_text("/proc/%d/environ", pid);
    size_t length = read_small_file(path, variables, sizeof variables);
    free(path);
    for (const char *entry = variables; entry < variables + length; entry += strlen(entry) + 1)
        if (starts_with_any(entry, TEXTS("RANK=", "LOCAL_RANK=", "OMPI_COMM_WORLD_RANK="))) return true;
    return false;
}

static bool is_torchrun(pid_t pid) {
    char command[PATH_MAX];
    process_command(pid, NULL, command, sizeof command);
    return !has_rank(pid) &&
           contains_any(command, TEXTS("torchrun", "torch.distributed.run", "torch.distributed.launch"));
}

/* A launcher's pid means its ranks. A process with no CUDA anywhere in its tree may yet load it. */
static struct process_list choose_targets(pid_t root) {
    struct process_list tree = list_process_tree(root);
    size_t kept = 0;
    FOR_EACH (pid, tree.pids)
        if (may_use_cuda(*pid) && !is_torchrun(*pid)) tree.pids.items[kept++] = *pid;
    tree.pids.count = MAXIMUM(kept, 1);
    return tree;
}

struct attached {
    ARRAY(char *) traces;
    ARRAY(char *) elsewhere;
};

static void await_end(const struct attached *attached, const sigset_t *interruptions) {
    for (bool is_recording = true; is_recording;) {
        if (sigtimedwait(interruptions, NULL, &(struct timespec){0, POLL_MS * 1000000L}) > 0) return;
        is_recording = false;
        FOR_EACH (trace, attached->traces) is_recording |= is_being_written(*trace);
    }
}

static void bring_home(const char *trace, const char *folder) {
    struct trace_header header;
    char path[PATH_MAX];
    bool is_copied = trace_header_read(trace, &header);
    for (unsigned number = 0;
         is_copied && !(trace_path(path, folder, (pid_t)header.pid, number) && copy_file(trace, path, 0666)); number++)
        is_copied = errno == EEXIST;
    if (is_copied)
        unlink(trace);
    else
        complain("cannot copy %s into %s: %s", trace, folder, strerror(errno));
}

static int attach(int argc, char **argv) {
    static const struct option options[] = {{"output", required_argument, NULL, 'o'},
                                            {"duration", required_argument, NULL, 'd'},
                                            {"max-size", required_argument, NULL, 'M'},
                                            {0}};
    static struct injection injection;
    static struct launch launch;
    static char folder[PATH_MAX];
    const char *chosen = getenv("VRAMTRACE_DIR");
    uint64_t max_size = getenv(MAX_SIZE_VARIABLE) ? max_size_argument(getenv(MAX_SIZE_VARIABLE)) : 0;
    for (int letter; (letter = next_option(&attach_command, argc, argv, ":o:", options)) != -1;) {
        if (letter == 'o') chosen = optarg;
        if (letter == 'M') max_size = max_size_argument(optarg);
        if (letter == 'd') injection.duration_ms = duration_argument(optarg);
    }
    static struct process_list targets;
    targets = choose_targets(pid_argument(&attach_command, argc, argv));
    launch_begin(&launch);
    if (!chosen || !*chosen) chosen = launch.default_folder;
    int made = absolute_path(chosen, folder) ? make_folders(folder) : -1;
    if (made < 0) fail(1, "cannot write traces in %s: %s", chosen, strerror(errno));
    injection.library = installed_path("lib/libvramtrace.so");
    injection.folder = folder;
    injection.launch = launch.id;

    sigset_t interruptions;
    sigemptyset(&interruptions);
    for (const int *each = (const int[]){SIGINT, SIGTERM, SIGHUP, 0}; *each; each++) sigaddset(&interruptions, *each);
    sigprocmask(SIG_BLOCK, &interruptions, NULL);
    static struct attached attached;
    uint64_t mark = mark_of_folder(folder);
    FOR_EACH (pid, targets.pids) {
        char *problem = inject(*pid, &injection);
        if (problem) complain("%s", problem);
        if (!problem && max_size) TRACE_HEADER_SET(injection.trace, max_size, max_size);
        if (!problem && chosen == launch.default_folder) TRACE_HEADER_SET(injection.trace, default_folder, mark);
        if (!problem) PUSH(attached.traces, injection.trace);
        if (!problem && injection.is_elsewhere) PUSH(attached.elsewhere, injection.trace);
        free(problem);
    }
    if (!attached.traces.count) {
        if (made && rmdir(folder) == 0 && chosen == launch.default_folder) rmdir(DEFAULT_TRACE_ROOT);
        return 1;
    }
    if (chosen == launch.default_folder) keep_out_of_git(folder);
    complain("recording %zu process%s; Ctrl-C stops that and prints the report, and the job runs on",
             attached.traces.count, attached.traces.count == 1 ? "" : "es");
    await_end(&attached, &interruptions);
    stop_traces(attached.traces.items, attached.traces.count);
    sigprocmask(SIG_UNBLOCK, &interruptions, NULL);
    FOR_EACH (trace, attached.traces) await_compactor(*trace);
    FOR_EACH (trace, attached.elsewhere) bring_home(*trace, folder);
    report_on_launch(folder, launch.id);
    return 0;
}

const struct command attach_command = {
    "attach", attach, "PID [OPTIONS]", "Record a job that is already running, or a launcher's ranks",
    "  -o, --output DIR     where to write traces (default: a new folder in ./" DEFAULT_TRACE_ROOT ")\n"
    "  --max-size SIZE      drop a process's older events to keep its trace under this (default: 256M)\n"
    "  --duration TIME      stop after this long, as in 90s or 5m; or use Ctrl-C or vramtrace detach\n"};
