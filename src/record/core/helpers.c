#include "record/core/helpers.h"

#include "base/system.h"
#include "record/core/settings.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SPAWNER_STACK = 256 << 10, STATUS_SIZE = 2048 };

struct spawn_request {
    char *const *arguments, *const *environment;
    pid_t pid;
};

static cpu_set_t cores_at_start;

/* A helper would otherwise share the one core that OpenMP, say, has since bound the calling thread to. */
__attribute__((constructor)) static void remember_cores(void) {
    int saved_errno = errno;
    sched_getaffinity(0, sizeof cores_at_start, &cores_at_start);
    errno = saved_errno;
}

/* A session of its own, as launchers end a failed job by killing the whole group. */
static int spawn_and_leave(void *data) {
    struct spawn_request *request = data;
    setsid();
    sched_setaffinity(0, sizeof cores_at_start, &cores_at_start);
    if (posix_spawn(&request->pid, request->arguments[0], NULL, NULL, request->arguments, request->environment) != 0)
        request->pid = -1;
    return 0;
}

/* The job's own settings, LD_PRELOAD above all, are not for our program. */
static void choose_environment(char **chosen, size_t capacity) {
    static const char *const prefixes[] = {"VRAMTRACE_", "LANG=", "LC_", "TERM=", "NO_COLOR=", "COLUMNS="};
    size_t count = 0;
    for (char **entry = environ; entry && *entry && count + 1 < capacity; entry++)
        for (size_t i = 0; i < COUNT_OF(prefixes); i++)
            if (strncmp(*entry, prefixes[i], strlen(prefixes[i])) == 0) chosen[count++] = *entry;
    chosen[count] = NULL;
}

/* Goes through a short-lived clone that signals nobody, so the job never gets a SIGCHLD or a child to wait for. The
 * helper keeps every signal blocked, and so outlasts whatever the job does. */
pid_t start_helper(const char *command, const char *path) {
    char *arguments[] = {(char *)settings()->program, (char *)command, (char *)path, NULL}, *environment[32];
    choose_environment(environment, COUNT_OF(environment));
    struct spawn_request request = {.arguments = arguments, .environment = environment, .pid = -1};
    char *stack = mmap(NULL, SPAWNER_STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED) return -1;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t spawner = clone(spawn_and_leave, stack + SPAWNER_STACK, CLONE_VM | CLONE_VFORK, &request);
    if (spawner > 0) syscall(SYS_wait4, spawner, NULL, __WCLONE, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    munmap(stack, SPAWNER_STACK);
    return request.pid;
}

int start_thread(void *(*function)(void *)) {
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&thread, NULL, function, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!error) pthread_detach(thread);
    return error;
}

/* True only on proof, since /proc may be another namespace's, and starting a second compactor would ruin the trace. */
bool has_helper_ended(pid_t pid) {
    char stat[64];
    read_process_file(pid, "stat", stat, sizeof stat);
    return pid <= 0 || strstr(stat, " (vramtrace) Z") || (kill(pid, 0) != 0 && errno == ESRCH);
}

bool adopts_orphans(void) {
    int is_subreaper = 0;
    return getpid() == 1 || (prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper, 0, 0, 0) == 0 && is_subreaper);
}

/* A row such as NSpid in /proc/PID/status has an id for each pid namespace, from that of /proc to the process's own. */
static long id_in(const char *status, const char *row, bool innermost) {
    char *at = strstr(status, row);
    long id = at ? strtol(at + strlen(row), &at, 10) : 0;
    while (innermost && at && *at == '\t') id = strtol(at, &at, 10);
    return id;
}

/* If the listed process is one of our helpers, its pid in our namespace; otherwise zero. A helper is a `vramtrace` in a
 * session that it does not lead and that is not ours, which none started by the job can be. */
static pid_t as_helper(pid_t listed, long own_session) {
    char status[STATUS_SIZE];
    read_process_file(listed, "status", status, sizeof status);
    long session = id_in(status, "\nNSsid:", false);
    bool is_helper = strncmp(status, "Name:\tvramtrace\n", 16) == 0 && session != listed && session != own_session;
    return is_helper ? (pid_t)id_in(status, "\nNSpid:", true) : 0;
}

struct children {
    long own_session;
    pid_t suspect;
    bool has_own, has_helper, suspect_is_helper;
};

static void count_children_of(struct children *children, const char *thread) {
    char path[64], list[1024];
    snprintf(path, sizeof path, "/proc/self/task/%.16s/children", thread);
    size_t length = read_small_file(path, list, sizeof list);
    children->has_own |= length == sizeof list - 1;
    for (char *at = list; strchr(at, ' '); at++) {
        pid_t helper = as_helper((pid_t)strtol(at, &at, 10), children->own_session);
        *(helper ? &children->has_helper : &children->has_own) = true;
        children->suspect_is_helper |= helper && helper == children->suspect;
        if (helper) syscall(SYS_wait4, helper, NULL, WNOHANG | WUNTRACED | WCONTINUED, NULL);
    }
}

/* Looks through our children, and reaps the helpers that have ended. It may run in a signal handler, so it does without
 * opendir. */
static struct children look_at_children(pid_t suspect) {
    _Alignas(struct dirent64) char buffer[STATUS_SIZE];
    read_process_file(SELF, "status", buffer, sizeof buffer);
    struct children children = {.own_session = id_in(buffer, "\nNSsid:", false), .suspect = suspect};
    int threads = open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (long size; threads >= 0 && (size = syscall(SYS_getdents64, threads, buffer, sizeof buffer)) > 0;)
        for (const char *at = buffer; at < buffer + size; at += ((const struct dirent64 *)at)->d_reclen)
            count_children_of(&children, ((const struct dirent64 *)at)->d_name);
    if (threads >= 0) close(threads);
    return children;
}

static bool has_only_helpers(void) {
    struct children children = look_at_children(0);
    return children.has_helper && !children.has_own;
}

pid_t peek_at_own_children(waitid_function *real_waitid, int options) {
    for (int saved_errno = errno;; errno = saved_errno) {
        /* Twice, as a list that changes while it is read may leave a child out. */
        if (has_only_helpers() && !look_at_children(0).has_own) {
            errno = ECHILD;
            return -1;
        }
        siginfo_t info = {0};
        if (real_waitid(P_ALL, 0, &info, options | WNOWAIT) != 0) return -1;
        if (info.si_pid && look_at_children(info.si_pid).suspect_is_helper) continue;
        errno = saved_errno;
        return info.si_pid;
    }
}
