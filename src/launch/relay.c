/* A signal does not say whether it was sent to us alone, or to the group or every process, in which case the job has it
 * too. A witness tells: a process beside the job that nobody has a reason to signal by itself. */
#include "launch/relay.h"

#include "base/system.h"
#include "base/text.h"
#include "launch/background.h"
#include "trace/supervisor.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* The longest gap between a signal's reaching us and its reaching the witness. A sender that goes through the processes
 * in turn may be slow, so the wide window applies where the job would notice a second signal. */
enum { WINDOW_MS = 200, WIDE_WINDOW_MS = 900 };

struct relay {
    struct child *child;
    pid_t witness;
    _Atomic uint64_t *witnessed_at; /* by signal; shared with the witness */
    ARRAY(struct held_signal {
        siginfo_t info;
        uint64_t time, due;
    })
    held;
    uint64_t matched_at[NSIG]; /* the last of witnessed_at that has stood for a signal of ours */
    int stop_signal;           /* that was sent to us since the last SIGCONT */
    bool is_job_stopped;
};

/* `pkill -f` must pick the witness when it picks the job, and not when it picks only vramtrace. */
static void take_name_from(char *const *command) {
    char *title = format_text("(beside)"), own[4096];
    for (char *const *word = command; *word; word++) append_text(&title, " %s", *word);
    size_t room = read_process_file(SELF, "cmdline", own, sizeof own);
    strncpy(program_invocation_name, title, room ? room - 1 : 0);
    prctl(PR_SET_NAME, "signal-witness", 0, 0, 0);
    free(title);
}

static bool is_stopped(pid_t pid) {
    char stat[128];
    read_process_file(pid, "stat", stat, sizeof stat);
    return strrchr(stat, ')') && starts_with(strrchr(stat, ')'), ") T");
}

/* `run` cannot catch SIGSTOP to pass it on. */
static void follow_a_stop(const struct relay *relay, pid_t parent) {
    if (!is_stopped(parent) || is_stopped(relay->child->pid) || !is_stopped(parent)) return;
    kill(relay->child->pid, SIGSTOP);
    while (is_stopped(parent)) sleep_ms(WINDOW_MS / 10);
    relay->witnessed_at[SIGCONT] = steady_clock_ms();
    if (is_stopped(relay->child->pid)) kill(relay->child->pid, SIGCONT);
}

static _Noreturn void be_witness(const struct relay *relay, pid_t parent) {
    prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
    close(STDERR_FILENO);
    take_name_from(relay->child->command);
    sigset_t all;
    sigfillset(&all);
    while (getppid() == parent) {
        /* A job such as `timeout` leaves our group, whose signals then miss it. */
        pid_t group = getpgid(relay->child->pid);
        if (group != getpgrp() && setpgid(0, group) != 0) setpgid(0, 0);
        int number = sigtimedwait(&all, NULL, &(struct timespec){.tv_nsec = WINDOW_MS * 1000000L});
        if (number > 0) relay->witnessed_at[number] = steady_clock_ms();
        follow_a_stop(relay, parent);
    }
    _exit(0);
}

static void start_witness(struct relay *relay) {
    pid_t parent = getpid();
    if (relay->witnessed_at != MAP_FAILED && (relay->witness = fork()) == 0) be_witness(relay, parent);
}

static bool is_stop_signal(int number) { return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU; }

static bool is_in_mask(pid_t pid, const char *key, int number) {
    char status[16384];
    read_process_file(pid, "status", status, sizeof status);
    const char *mask = strstr(status, key);
    return mask && strtoull(mask + strlen(key), NULL, 16) >> (number - 1) & 1;
}

static bool would_notice_twice(pid_t child, int number) {
    if (is_stop_signal(number) || number == SIGCONT || number == SIGWINCH) return false;
    return is_in_mask(child, "\nSigCgt:", number) || is_in_mask(child, "\nSigBlk:", number);
}

static void hold(struct relay *relay, const siginfo_t *info) {
    int error;
    if (is_word_from_recorder(info, &error)) {
        relay->child->has_begun_trace = true;
        if (error) relay->child->trace_error = error;
        return;
    }
    if (is_stop_signal(info->si_signo)) relay->stop_signal = info->si_signo;
    if (info->si_signo == SIGCONT) relay->stop_signal = 0;
    if (info->si_signo != SIGCHLD && info->si_pid != relay->child->pid)
        PUSH(relay->held, (struct held_signal){*info, steady_clock_ms(), steady_clock_ms() + WINDOW_MS});
}

/* Whether the witness got this signal too. On a busy machine it may not have run yet, so a pending signal counts. A
 * sighting in the wide window counts for one signal only, and not for this one if another came closer to it. */
static bool was_witnessed(struct relay *relay, const struct held_signal *held, bool is_first_look) {
    int number = held->info.si_signo;
    if (is_in_mask(relay->witness, "\nShdPnd:", number)) return true;
    uint64_t seen_at = relay->witnessed_at[number];
    bool is_match = seen_at + WIDE_WINDOW_MS >= held->time && seen_at != relay->matched_at[number];
    FOR_EACH (other, relay->held)
        is_match &= other->info.si_signo != number || other->time + WINDOW_MS < seen_at || seen_at < held->time;
    is_match |= is_first_look && seen_at + WINDOW_MS >= held->time;
    if (is_match) relay->matched_at[number] = seen_at;
    return is_match;
}

static void pass_on(struct relay *relay, struct held_signal *held) {
    int number = held->info.si_signo;
    bool is_first_look = held->due < held->time + WIDE_WINDOW_MS;
    bool job_has_it = relay->witness > 0 ? was_witnessed(relay, held, is_first_look)
                                         : held->info.si_code == SI_KERNEL && number != SIGHUP;
    if (job_has_it || (is_stop_signal(number) && !relay->stop_signal)) return;
    if (is_first_look && would_notice_twice(relay->child->pid, number)) {
        held->due = held->time + WIDE_WINDOW_MS;
        PUSH(relay->held, *held);
        return;
    }
    if (held->info.si_code == SI_QUEUE)
        sigqueue(relay->child->pid, number, held->info.si_value);
    else
        kill(relay->child->pid, number);
}

/* Returns when the next is due, if any is left. */
static uint64_t pass_on_those_due(struct relay *relay) {
    uint64_t next = steady_clock_ms() + WIDE_WINDOW_MS;
    for (size_t i = 0; i < relay->held.count;) {
        struct held_signal held = relay->held.items[i];
        if (held.due > steady_clock_ms()) {
            next = MINIMUM(next, held.due);
            i++;
            continue;
        }
        memmove(&relay->held.items[i], &relay->held.items[i + 1], (--relay->held.count - i) * sizeof held);
        pass_on(relay, &held);
    }
    return next;
}

/* A shell waits for us, not for the job, to stop. */
static void stop_with_job(struct relay *relay) {
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, relay->stop_signal);
    raise(relay->stop_signal);
    sigprocmask(SIG_UNBLOCK, &stop, NULL);
    sigprocmask(SIG_BLOCK, &stop, NULL);
    relay->stop_signal = 0;
}

/* As a container's first process we have orphans to reap too. */
static bool has_job_ended(struct relay *relay) {
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0;) {
        bool has_ended = WIFEXITED(status) || WIFSIGNALED(status);
        if (pid == relay->witness && has_ended) start_witness(relay);
        if (pid != relay->child->pid) continue;
        relay->is_job_stopped = WIFSTOPPED(status);
        relay->child->status = status;
        if (has_ended) return true;
    }
    return false;
}

void relay_signals(struct child *child) {
    struct relay relay = {.child = child};
    let_go_of_files(KEEPING_STDERR);
    relay.witnessed_at = mmap(NULL, NSIG * sizeof(uint64_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    start_witness(&relay);
    sigset_t all;
    sigfillset(&all);
    siginfo_t info;
    while (!has_job_ended(&relay)) {
        if (relay.stop_signal && relay.is_job_stopped) stop_with_job(&relay);
        uint64_t due = pass_on_those_due(&relay);
        struct timespec patience = {.tv_nsec = (long)excess(due, steady_clock_ms()) * 1000000};
        if (sigtimedwait(&all, &info, relay.held.count ? &patience : NULL) > 0) hold(&relay, &info);
    }
    while (sigtimedwait(&all, &info, &(struct timespec){0}) > 0) hold(&relay, &info);
    if (relay.witness > 0 && kill(relay.witness, SIGKILL) == 0) waitpid(relay.witness, NULL, 0);
    free(relay.held.items);
}
