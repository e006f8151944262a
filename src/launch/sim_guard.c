#include "launch/sim_guard.h"

#include "base/complain.h"
#include "base/system.h"
#include "launch/background.h"
#include "launch/gpu_guard.h"
#include "launch/landlock.h"
#include "launch/process_tree.h"
#include "launch/signal_guard.h"
#include "sim/common/state.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { POLL_MS = 250, LET_THEM_LIVE = SIGUSR1 };

static pid_t launcher;
static uint64_t launcher_start; /* zero if /proc is another namespace's */

/* Call it in the janitor, not the launcher: under an emulator, what a process reads of itself in /proc is made up. */
static void note_launcher_start(void) {
    char self[16] = "";
    if (readlink("/proc/self", self, sizeof self - 1) > 0 && strtol(self, NULL, 10) == getpid())
        launcher_start = process_start_ticks(launcher);
}

static bool is_launcher_alive(void) {
    return launcher_start ? process_start_ticks(launcher) == launcher_start : kill(launcher, 0) == 0;
}

/* An orphan is known by its environment. */
static bool is_in_run(pid_t pid) {
    for (; pid > 0; pid = process_parent(pid))
        if ((pid == launcher && is_launcher_alive()) || is_heir(pid, SIM_FOLDER_VARIABLE)) return true;
    return false;
}

static int judge(const struct question *question) { return judge_signal(question, is_in_run); }

/* A launcher that was killed takes the job's children with it. */
static bool has_run_ended(void) {
    sigset_t pending;
    if (is_launcher_alive() || sigpending(&pending) != 0) return false;
    return !signal_heirs(SIM_FOLDER_VARIABLE, !launcher_start || sigismember(&pending, LET_THEM_LIVE) ? 0 : SIGKILL);
}

static _Noreturn void be_janitor(struct sim_run *simulator, int from_job) {
    note_launcher_start();
    struct pollfd listener = {receive_listener(from_job), POLLIN, 0};
    for (;;) {
        if (poll(&listener, 1, POLL_MS) == 0 && has_run_ended()) break;
        if (listener.revents & POLLIN)
            answer_question(listener.fd, judge);
        else if (listener.revents)
            listener.fd = -1;
    }
    sim_finish(simulator);
    _exit(0);
}

static int try_covering(const void *unused) { return (void)unused, !cover_gpu_files(); }

struct sim_guard raise_sim_guard(struct sim_run *simulator, bool is_nested) {
    struct sim_guard guard = {0};
    if (has_gpu_files() && !(guard.covers_gpu_files = try_in_child(try_covering, NULL) == 0) && try_filter(false)) {
        sim_finish(simulator);
        fail(1, "%s", GPU_WITHIN_REACH);
    }
    /* The launcher is inside, since the recorder signals it. */
    if (!can_scope_signals() || enter_landlock(new_landlock_rules(0)) != 0) {
        guard.asks = try_filter(true) == 0;
        guard.guards_signals = guard.asks || !is_nested; /* the kernel allows a process one listener */
    }
    launcher = getpid();
    int ends[2];
    pid_t janitor = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? fork_janitor(ends[0]) : -1;
    if (janitor < 0) {
        int error = errno;
        sim_finish(simulator);
        fail(1, "cannot start a process: %s", strerror(error));
    }
    if (!janitor) be_janitor(simulator, ends[0]);
    close(ends[0]);
    guard.to_janitor = ends[1];
    return guard;
}

int enter_sim_guard(const struct sim_guard *guard) {
    if (guard->covers_gpu_files && !cover_gpu_files()) return errno;
    struct filter filter = {0};
    add_gpu_rules(&filter);
    if (guard->guards_signals) add_signal_rules(&filter, guard->asks);
    if (guard->asks) return install_asking_filter(&filter, guard->to_janitor);
    int error = install_filter(&filter);
    return guard->covers_gpu_files || !has_gpu_files() ? 0 : error;
}

void lower_sim_guard(struct sim_run *simulator) {
    bool has_heirs = count_heirs(SIM_FOLDER_VARIABLE);
    if (!has_heirs) sim_finish(simulator);
    signal_janitor(has_heirs ? LET_THEM_LIVE : SIGKILL);
}
