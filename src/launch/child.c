#include "launch/child.h"

#include "base/complain.h"
#include "base/size.h"
#include "base/system.h"
#include "base/text.h"
#include "frameworks/framework.h"
#include "launch/blame.h"
#include "launch/installation.h"
#include "launch/relay.h"
#include "launch/sim_guard.h"
#include "sim/common/state.h"
#include "sim/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

static void start_simulator(const struct child *child, struct sim_run *simulator) {
    struct sim_config config = {child->card,
                                child->sim_failures.items,
                                child->sim_failures.count,
                                child->sim_options.items,
                                child->sim_options.count,
                                child->is_probed};
    char error[512], *folder = installed_path("lib/vramtrace/sim");
    if (!sim_start(&config, folder, simulator, error, sizeof error)) fail(EXIT_USAGE, "%s", error);
    free(folder);
    FOR_EACH_FRAMEWORK (framework) {
        for (const char *const *entry = framework->on_simulator; entry && *entry; entry++) {
            char *name = format_text("%s", *entry), *value = name;
            strsep(&value, "=");
            setenv(name, value, 0);
            free(name);
        }
    }
}

static void set_preload(const char *first, const char *last) {
    const char *parts[] = {first, getenv("LD_PRELOAD"), last};
    char *list = NULL;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i] && *parts[i]) append_text(&list, "%s%s", list ? ":" : "", parts[i]);
    if (list) setenv("LD_PRELOAD", list, 1);
    free(list);
}

/* The signal settings that we were started with, which the job must get too. */
struct inheritance {
    sigset_t mask;
    sighandler_t on_child;
};

/* Returns the errno of a failed exec, or zero. */
static int start(struct child *child, const struct inheritance *inherited, const struct sim_guard *guard) {
    int channel[2], error = 0;
    pid_t parent = getpid();
    if (pipe2(channel, O_CLOEXEC) != 0 || (child->pid = fork()) < 0) return errno;
    if (child->pid == 0) {
        error = guard ? enter_sim_guard(guard) : 0;
        prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0); /* the one signal that cannot be passed on */
        if (getppid() != parent) _exit(1);
        if (child->confine) error = child->confine(child);
        signal(SIGCHLD, inherited->on_child);
        sigprocmask(SIG_SETMASK, &inherited->mask, NULL);
        if (!error && execvp(child->command[0], child->command) != 0) error = errno;
        _exit(write(channel[1], &error, sizeof error) < 0 ? 1 : EXIT_NOT_FOUND);
    }
    close(channel[1]);
    if (read(channel[0], &error, sizeof error) <= 0) error = 0;
    close(channel[0]);
    return error;
}

int try_child(struct child *child) {
    struct sim_run simulator = {0};
    const char *preloaded = getenv("LD_PRELOAD");
    char *recorder =
        child->is_recorded && !(preloaded && strstr(preloaded, "libvramtrace.so")) ? preloadable_library() : NULL;
    bool is_nested = getenv(SIM_FOLDER_VARIABLE), needs_guard = child->card.capacity && !child->confine;
    if (child->card.capacity) start_simulator(child, &simulator);
    set_preload(recorder, simulator.preload);
    free(recorder);

    sigset_t all;
    sigfillset(&all);
    struct inheritance inherited = {.on_child = signal(SIGCHLD, SIG_DFL)};
    sigprocmask(SIG_BLOCK, &all, &inherited.mask);
    struct sim_guard guard = needs_guard ? raise_sim_guard(&simulator, is_nested) : (struct sim_guard){0};
    int error = start(child, &inherited, needs_guard ? &guard : NULL);
    if (needs_guard) close(guard.to_janitor);
    if (child->pid > 0) (child->supervise ? child->supervise : relay_signals)(child);
    if (child->card.capacity) child->simulator_limit = explain_by_simulator(&simulator);
    if (child->card.capacity) (needs_guard ? lower_sim_guard : sim_finish)(&simulator);
    if (child->supervise) {
        while (sigtimedwait(&all, NULL, &(struct timespec){0}) > 0) continue; /* these were meant for the job */
        sigprocmask(SIG_SETMASK, &inherited.mask, NULL);
    }
    return error;
}

void fail_to_start(const char *program, int error) {
    fail(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "cannot run %s: %s", program, strerror(error));
}

void run_child(struct child *child) {
    int error = try_child(child);
    if (error) fail_to_start(child->command[0], error);
}

void die_by(int number) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0}); /* the job's core is the one worth keeping */
    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
    signal(number, SIG_DFL);
    sigset_t fatal;
    sigemptyset(&fatal);
    sigaddset(&fatal, number);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &fatal, NULL);
    _exit(128 + number);
}

void exit_as_child(const struct child *child) {
    if (!WIFSIGNALED(child->status)) exit(WEXITSTATUS(child->status));
    fflush(NULL);
    die_by(WTERMSIG(child->status));
}
