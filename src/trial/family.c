#include "trial/family.h"

#include "base/system.h"
#include "launch/background.h"
#include "launch/child.h"
#include "launch/process_tree.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

bool is_in_family(pid_t pid) {
    while (pid > 0)
        if ((pid = process_parent(pid)) == getpid()) return true;
    return false;
}

/* By SIGKILL, since a job may answer anything gentler by saving a checkpoint. Only children are signalled, as their
 * pids cannot be reused until we reap them. The children of each then become ours. */
static bool end_children(void) {
    ARRAY(pid_t) ended = {0};
    struct process_list all = list_processes();
    FOR_EACH (pid, all.pids)
        if (process_parent(*pid) == getpid() && kill(*pid, SIGKILL) == 0) PUSH(ended, *pid);
    free(all.pids.items);
    FOR_EACH (child, ended) waitpid(*child, NULL, __WALL);
    free(ended.items);
    return ended.count > 0;
}

static bool has_ended(pid_t job, int *status) {
    for (pid_t child; (child = waitpid(-1, status, WNOHANG)) > 0;)
        if (child == job) return true;
    return false;
}

/* Returns the job's status. */
static int attend(const struct keeper *keeper, pid_t job, int listener) {
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGCHLD);
    sigaddset(&wanted, SIGTERM);
    struct pollfd files[] = {{signalfd(-1, &wanted, 0), POLLIN, 0}, {listener, POLLIN, 0}};
    struct signalfd_siginfo signal = {0};
    int status;
    while (files[0].fd >= 0 && signal.ssi_signo != SIGTERM && getppid() == keeper->parent) {
        poll(files, COUNT_OF(files), -1);
        if (files[1].revents & POLLIN)
            answer_question(listener, keeper->judge);
        else if (files[1].revents)
            files[1].fd = -1;
        if (files[0].revents && read(files[0].fd, &signal, sizeof signal) > 0 && has_ended(job, &status)) return status;
    }
    return W_EXITCODE(0, SIGKILL);
}

static _Noreturn void keep(const struct keeper *keeper, pid_t job, int from_job) {
    setpgid(0, 0); /* to outlast a SIGKILL to the group */
    prctl(PR_SET_NAME, "keeper", 0, 0, 0);
    let_go_of_files_but((const int[]){from_job, keeper->lifeline, -1});
    int status = attend(keeper, job, receive_listener(from_job));
    while (end_children()) continue;
    keeper->tidy_up();
    if (WIFSIGNALED(status)) die_by(WTERMSIG(status));
    _exit(WEXITSTATUS(status));
}

int begin_family(const struct keeper *keeper) {
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    prctl(PR_SET_PDEATHSIG, SIGTERM, 0, 0, 0);
    prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);
    int ends[2];
    pid_t job = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (job < 0) return -1;
    if (job) keep(keeper, job, ends[0]);
    prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return ends[1];
}

void end_family(pid_t keeper) {
    if (waitpid(keeper, NULL, WNOHANG) != 0) return;
    kill(keeper, SIGTERM);
    kill(keeper, SIGCONT);
    while (waitpid(keeper, NULL, 0) < 0 && errno == EINTR) continue;
}
