/* The process's start, forks and end, and the ends of its children. */
#include "record/lifecycle.h"

#include "base/system.h"
#include "record/attach.h"
#include "record/card.h"
#include "record/cuda_pools.h"
#include "record/deep_binding.h"
#include "record/fork_gate.h"
#include "record/loader.h"
#include "record/recorder.h"
#include "record/settings.h"
#include "record/unwinder.h"
#include "record/watcher.h"
#include "trace/header.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void note_exit(enum trace_ending how, int status) {
    if (!own_trace_path()) return;
    recorder_state = RECORDER_OFF; /* a trace with an end may be added to from outside */
    struct trace_end end = {how, (uint32_t)status & 0xff, wall_clock_ms()};
    TRACE_HEADER_SET(own_trace_path(), end, end);
    await_watcher((int)end.code);
}

/* Nothing is torn down: other threads and later destructors may still free memory. */
static void at_exit(int status, void *unused) {
    (void)unused;
    if (recorder_state == RECORDER_IDLE) warn_of_deep_binding();
    note_exit(ENDING_EXIT, status);
}

void forget_trace_state(void) {
    cards_forget();
    pools_forget();
    watcher_forget();
}

static void in_forked_child(void) {
    bool had_started = recorder_state != RECORDER_IDLE;
    after_fork_in_child();
    recorder_forget();
    if (is_loaded_late()) recorder_state = RECORDER_OFF;
    announce_attachment();
    if (!had_started) return;
    stop_unwinding();
    forget_trace_state();
}

/* Found early: these are called from signal handlers and vfork children, where the loader must not run. */
static void *_Atomic next_exit, *_Atomic next_waitpid, *_Atomic next_wait4, *_Atomic next_waitid;

static void begin_process(void) {
    trace_note_exec(settings()->folder);
    pthread_atfork(before_fork, after_fork_in_parent, in_forked_child);
}

void prepare_process(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    settings(); /* may call the loader */
    pthread_once(&once, begin_process);
}

__attribute__((constructor)) static void at_start(void) {
    int saved_errno = errno;
    if (is_loaded_late()) recorder_state = RECORDER_OFF;
    prepare_process();
    next_dlsym();
    find_next_once(&next_exit, "_exit");
    find_next_once(&next_waitpid, "waitpid");
    find_next_once(&next_wait4, "wait4");
    find_next_once(&next_waitid, "waitid");
    on_exit(at_exit, NULL);
    announce_attachment();
    errno = saved_errno;
}

EXPORT void _exit(int status) {
    note_exit(ENDING_QUICK_EXIT, status);
    void (*next)(int) = find_next_once(&next_exit, "_exit");
    next(status);
    __builtin_unreachable();
}

EXPORT void _Exit(int status) { _exit(status); }

static void note_child_signal(pid_t child, int signal) {
    int saved_errno = errno;
    trace_note_signal(settings()->folder, child, signal);
    errno = saved_errno;
}

static pid_t finish_wait(pid_t child, int status, int *status_for_job) {
    if (child <= 0) return child;
    if (status_for_job) *status_for_job = status;
    if (WIFSIGNALED(status)) note_child_signal(child, WTERMSIG(status));
    return child;
}

EXPORT pid_t waitpid(pid_t pid, int *status_for_job, int options) {
    __typeof__(waitpid) *next = find_next_once(&next_waitpid, "waitpid");
    int status = 0;
    pid_t child = next(pid, &status, options);
    return finish_wait(child, status, status_for_job);
}

EXPORT pid_t wait4(pid_t pid, int *status_for_job, int options, struct rusage *usage) {
    __typeof__(wait4) *next = find_next_once(&next_wait4, "wait4");
    int status = 0;
    pid_t child = next(pid, &status, options, usage);
    return finish_wait(child, status, status_for_job);
}

EXPORT pid_t wait3(int *status, int options, struct rusage *usage) { return wait4(-1, status, options, usage); }

EXPORT pid_t wait(int *status) { return waitpid(-1, status, 0); }

EXPORT int waitid(idtype_t type, id_t id, siginfo_t *info, int options) {
    __typeof__(waitid) *next = find_next_once(&next_waitid, "waitid");
    int result = next(type, id, info, options);
    if (result == 0 && info && info->si_pid && (info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED))
        note_child_signal(info->si_pid, info->si_status);
    return result;
}
