#include "cli/run.h"

#include "cli/aftermath.h"
#include "cli/cli.h"
#include "trace/location.h"
#include "trace/options.h"
#include "trace/supervisor.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

/* An errno, or zero. The folder itself is left to the first process that uses CUDA, so that other commands leave
 * nothing behind. */
static int try_writing(const char *folder) {
    char *path = format_text("%s", folder);
    struct stat status;
    while (stat(path, &status) != 0 && errno == ENOENT && strrchr(path, '/') > path) *strrchr(path, '/') = '\0';
    const char *existing = stat(path, &status) != 0 && errno == ENOENT ? "/" : path;
    /* access() passes root, and special file systems, where a real attempt fails. */
    char *probe = format_text("%s/.vramtrace-XXXXXX", existing);
    int error = mkdtemp(probe) ? 0 : errno;
    if (!error) rmdir(probe);
    free(probe);
    free(path);
    return error;
}

void record_job(struct child *child, const char *asked_folder) {
    static struct launch launch;
    static char chosen[PATH_MAX];
    launch_begin(&launch);
    launch_export(&launch);
    become_supervisor();
    const char *folder = asked_folder ? asked_folder : getenv("VRAMTRACE_DIR");
    bool is_chosen = folder && *folder;
    int error = is_chosen && !absolute_path(folder, chosen) ? errno : 0;
    if (!error) folder = is_chosen ? chosen : launch.default_folder;
    if (!error && is_chosen) setenv("VRAMTRACE_DIR", chosen, 1);
    if (!error) error = try_writing(folder);
    if (error && asked_folder) fail(1, "cannot write traces in %s: %s", folder, strerror(error));
    if (error) complain("cannot write traces in %s: %s. The job runs unrecorded.", folder, strerror(error));

    child->is_recorded = !error;
    run_child(child);
    if (child->is_recorded) report_on_job(child, folder, launch.id);
}

static int run(int argc, char **argv) {
    static const struct option options[] = {{"output", required_argument, NULL, 'o'},
                                            {"sim", required_argument, NULL, 's'},
                                            {"stacks", required_argument, NULL, 'S'},
                                            {"max-size", required_argument, NULL, 'M'},
                                            SIM_OPTIONS,
                                            {0}};
    static struct child child;
    const char *folder = NULL;
    for (int letter; (letter = next_option(&run_command, argc, argv, "+:o:", options)) != -1;) {
        if (letter == 'o') folder = optarg;
        if (letter == 's') child.card = card_argument(optarg);
        if (letter == 'S' && find_choice(stack_mode_names, optarg) < 0)
            fail(EXIT_USAGE, "--stacks '%s' is not one of auto, all, python and none", optarg);
        if (letter == 'S') setenv("VRAMTRACE_STACKS", optarg, 1);
        if (letter == 'M' && max_size_argument(optarg)) setenv(MAX_SIZE_VARIABLE, optarg, 1);
        add_sim_option(&child, letter, optarg);
    }
    if (optind == argc) fail(EXIT_USAGE, "no command to run: try vramtrace run -- python train.py");
    if (!child.card.capacity && child.sim_failures.count + child.sim_options.count)
        fail(EXIT_USAGE, "--sim-fail and --sim-option need a simulated GPU: add --sim 24G");
    child.command = argv + optind;
    record_job(&child, folder);
    exit_as_child(&child);
}

const struct command run_command = {
    "run", run, "[OPTIONS] -- COMMAND...", "Record a command, and print the report when it ends",
    "  -o, --output DIR        where to write traces (default: a new folder in ./" DEFAULT_TRACE_ROOT ")\n"
    "  --stacks MODE           what to record with each tensor: auto (default), all, python or none\n"
    "  --max-size SIZE         drop a process's older events to keep its trace under this (default: 256M)\n"
    "  --sim CARD              run on a simulated GPU, such as 24G, 4x12G, L4 or 8xA100-40G\n" SIM_OPTIONS_HELP};
