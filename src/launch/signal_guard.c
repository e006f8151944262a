#include "launch/signal_guard.h"

#include "base/system.h"
#include "launch/process_tree.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PIDFD_SEND_SIGNAL = 424, PIDFD_WHOLE_GROUP = 1 << 2 };

void add_signal_rules(struct filter *filter, bool asks) {
    uint32_t action = asks ? ASK : REFUSE(EPERM);
    if (!asks) RULE(filter, SYS_kill, SECCOMP_RET_ALLOW, IS(1, 0));
    static const int to_processes[] = {SYS_kill, SYS_rt_sigqueueinfo, PIDFD_SEND_SIGNAL, SYS_process_vm_writev};
    static const int to_threads[] = {SYS_tkill, SYS_tgkill, SYS_rt_tgsigqueueinfo};
    for (size_t i = 0; i < COUNT_OF(to_processes); i++) add_rule(filter, to_processes[i], action, NULL);
    for (size_t i = 0; asks && i < COUNT_OF(to_threads); i++) add_rule(filter, to_threads[i], action, NULL);
    RULE(filter, SYS_ptrace, action, IS(0, PTRACE_ATTACH));
    RULE(filter, SYS_ptrace, action, IS(0, PTRACE_SEIZE));
    RULE(filter, SYS_fcntl, action, IS(1, F_SETOWN), IS_NOT(2, 0));
}

/* A group with an outsider in it is refused whole, and so is any group if /proc cannot be read. */
static int judge_group(pid_t group, bool (*is_inside)(pid_t)) {
    struct process_list all = list_processes();
    bool is_refused = !all.pids.count;
    FOR_EACH (pid, all.pids)
        is_refused = is_refused || (getpgid(*pid) == group && !is_inside(*pid) && process_start_ticks(*pid));
    free(all.pids.items);
    return is_refused ? EPERM : 0;
}

static int judge_process(pid_t pid, bool (*is_inside)(pid_t)) {
    return is_inside(pid) ? 0 : getpgid(pid) < 0 && errno == ESRCH ? ESRCH : EPERM;
}

static int judge_pidfd(const struct question *question, bool (*is_inside)(pid_t)) {
    char name[32], text[512];
    snprintf(name, sizeof name, "fdinfo/%d", (int)question->call.args[0]);
    read_process_file((pid_t)question->thread, name, text, sizeof text);
    pid_t pid = (pid_t)number_after(text, "Pid:");
    if (pid <= 0) return pid ? ESRCH : EPERM;
    return question->call.args[3] & PIDFD_WHOLE_GROUP ? judge_group(pid, is_inside) : judge_process(pid, is_inside);
}

/* Whether the asker has a pid namespace of its own. Its pids can then name only processes that the job has put
 * there. */
static bool has_own_pids(pid_t asker) {
    char path[48];
    struct stat theirs, ours;
    snprintf(path, sizeof path, "/proc/%d/ns/pid", asker);
    return stat(path, &theirs) == 0 && stat("/proc/self/ns/pid", &ours) == 0 && theirs.st_ino != ours.st_ino;
}

int judge_signal(const struct question *question, bool (*is_inside)(pid_t)) {
    pid_t asker = (pid_t)question->thread, target;
    switch (question->call.nr) {
    case PIDFD_SEND_SIGNAL: return judge_pidfd(question, is_inside);
    case SYS_ptrace: target = (pid_t)question->call.args[1]; break;
    case SYS_fcntl: target = (pid_t)question->call.args[2]; break;
    case SYS_kill:
    case SYS_tkill:
    case SYS_tgkill:
    case SYS_rt_sigqueueinfo:
    case SYS_rt_tgsigqueueinfo:
    case SYS_process_vm_writev: target = (pid_t)question->call.args[0]; break;
    default: return 0;
    }
    if (!target) return judge_group(getpgid(asker), is_inside);
    if (has_own_pids(asker)) return 0;
    if (target > 0) return judge_process(target, is_inside);
    return target == -1 || target == INT32_MIN ? EPERM : judge_group(-target, is_inside);
}
