#include "record/watcher.h"

#include "base/size.h"
#include "base/system.h"
#include "record/recorder.h"
#include "record/settings.h"
#include "trace/header.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_WAIT_MS = 10000, POLL_MS = 10, MAX_PLAIN_NOTICES = 3, SPAWNER_STACK = 256 << 10 };

static struct {
    atomic_bool started;
    _Atomic pid_t pid; /* negative if the program could not be started */
    atomic_uint alerts, plain_notices;
    _Atomic uint64_t unannounced_size; /* plus one */
} watcher;

struct spawn_request {
    char *const *arguments, *const *environment;
    posix_spawnattr_t attributes;
    pid_t pid;
};

static int spawn_and_leave(void *data) {
    struct spawn_request *request = data;
    if (posix_spawn(&request->pid, request->arguments[0], NULL, &request->attributes, request->arguments,
                    request->environment) != 0)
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

/* Goes through a short-lived clone that signals nobody, so the job never gets a SIGCHLD or a child to wait for. */
pid_t start_program(const char *command, const char *path) {
    char *arguments[] = {(char *)settings()->program, (char *)command, (char *)path, NULL}, *environment[32];
    choose_environment(environment, COUNT_OF(environment));
    struct spawn_request request = {.arguments = arguments, .environment = environment, .pid = -1};
    sigset_t all, none, before;
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_init(&request.attributes);
    posix_spawnattr_setsigmask(&request.attributes, &none);
    /* Its own session: launchers end a failed job by signalling the whole group. */
    posix_spawnattr_setflags(&request.attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);

    char *stack = mmap(NULL, SPAWNER_STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED) return -1;
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t spawner = clone(spawn_and_leave, stack + SPAWNER_STACK, CLONE_VM | CLONE_VFORK, &request);
    if (spawner > 0) syscall(SYS_wait4, spawner, NULL, __WCLONE, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    munmap(stack, SPAWNER_STACK);
    return request.pid;
}

/* False if there is no program to write reports. */
static bool start_watcher(void) {
    if (own_trace_path() && !atomic_exchange(&watcher.started, true))
        watcher.pid = start_program("watch", own_trace_path());
    return watcher.pid >= 0;
}

static bool alert(void) {
    uint32_t count = ++watcher.alerts;
    if (own_trace_path()) TRACE_HEADER_SET(own_trace_path(), alerts, count);
    return start_watcher();
}

static void announce_plainly(uint64_t size, const char *detail) {
    warn("an allocation of %s failed%s. The vramtrace program is not beside the library, so for the report run: "
         "vramtrace report '%s'",
         SIZE(size), detail, own_trace_path());
}

void alert_failure(const struct failure_record *failure) {
    if (alert()) return;
    bool capped = watcher.plain_notices++ >= MAX_PLAIN_NOTICES;
    watcher.unannounced_size = capped ? failure->size + 1 : 0;
    char detail[64] = " in pinned host memory";
    if (!(failure->flags & MEMORY_ON_HOST)) snprintf(detail, sizeof detail, " on GPU %d", (int)failure->device - 1);
    if (!capped) announce_plainly(failure->size, detail);
}

void alert_report_request(void) {
    if (!alert()) warn("the vramtrace program is not beside the library. Run: vramtrace report '%s'", own_trace_path());
}

void watch_ending(void) {
    if (!settings()->supervised) start_watcher();
}

void await_watcher(int exit_status) {
    if (exit_status && watcher.unannounced_size) announce_plainly(watcher.unannounced_size - 1, ", and the job ended");
    struct trace_header header;
    for (int waited = 0; waited < EXIT_WAIT_MS && watcher.pid > 0; waited += POLL_MS) {
        if (!trace_header_read(own_trace_path(), &header) || header.watcher_done || !process_start_ticks(watcher.pid))
            return;
        sleep_ms(POLL_MS);
    }
}

void start_pruning(void) {
    char root[PATH_MAX];
    snprintf(root, sizeof root, "%s", settings()->folder);
    char *slash = strrchr(root, '/');
    if (!slash) return;
    *slash = '\0';
    start_program("prune", root);
}

void watcher_forget(void) { memset(&watcher, 0, sizeof watcher); }
