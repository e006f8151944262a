#include "attach/safe_point.h"

#include "base/size.h"
#include "base/system.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <linux/futex.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { PATIENCE_MS = 10000, NEEDED_STACK = 256 << 10 };

/* How well a thread would take the interruption, best first. */
enum comfort {
    SEAMLESS, /* its wait goes on as if nothing had happened */
    RUNNING,
    PROLONGED, /* its timeout starts again */
    UNSAFE,
};

const char *libc_name(const struct target *target) {
    return find_library(target, "libc.so", true) ? "libc.so" : "libc-2.";
}

/* These waits are never made under malloc's locks. Its own use plain FUTEX_WAIT, mmap, brk and madvise. */
static enum comfort comfort_of_call(long call, const unsigned long long *argument) {
    switch (call) {
    case SYS_read:
    case SYS_readv:
    case SYS_pause:
    case SYS_wait4:
    case SYS_waitid:
    case SYS_select:
    case SYS_pselect6:
    case SYS_ppoll: return SEAMLESS;
    case SYS_futex: return (argument[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET ? SEAMLESS : UNSAFE;
    case SYS_nanosleep: return argument[1] ? SEAMLESS : PROLONGED;
    case SYS_clock_nanosleep: return argument[1] || argument[3] ? SEAMLESS : PROLONGED;
    case SYS_poll: return (int)argument[2] < 0 ? SEAMLESS : PROLONGED;
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case SYS_accept:
    case SYS_accept4:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_rt_sigtimedwait: return PROLONGED;
    default: return UNSAFE;
    }
}

static enum comfort comfort_of_thread(pid_t pid, pid_t thread) {
    char path[80], text[256], *at;
    snprintf(path, sizeof path, "/proc/%d/task/%d/syscall", pid, thread);
    if (!read_small_file(path, text, sizeof text) || starts_with(text, "running")) return RUNNING;
    long call = strtol(text, &at, 10);
    unsigned long long arguments[4];
    for (size_t i = 0; i < COUNT_OF(arguments); i++) arguments[i] = strtoull(at, &at, 16);
    return call < 0 ? RUNNING : comfort_of_call(call, arguments);
}

/* The loader's locks are recursive mutexes inside _rtld_global: a lock word, a count and the owner's thread id. */
static bool holds_loader_lock(const struct target *target, struct remote_symbol loader, pid_t thread) {
    char path[80], status[4096];
    snprintf(path, sizeof path, "/proc/%d/task/%d/status", target->pid, thread);
    read_small_file(path, status, sizeof status);
    char *ids = strstr(status, "\nNSpid:");
    long own_id = thread; /* in a container the thread knows itself by the last of these */
    for (ids = ids ? ids + strlen("\nNSpid:") : NULL; ids && *ids == '\t';) own_id = strtol(ids, &ids, 10);

    int32_t words[4096] = {0};
    peek(target, loader.address, words, MINIMUM(loader.size, sizeof words));
    for (size_t i = 0; i + 2 < COUNT_OF(words); i += 2)
        if (words[i] > 0 && words[i] <= 2 && words[i + 2] == own_id) return true;
    return false;
}

static bool is_safe(const struct target *target, struct remote_symbol loader, const struct stopped_thread *thread) {
    const struct user_regs_struct *registers = &thread->registers;
    const struct region *code = region_at(target, registers->rip), *stack = region_at(target, registers->rsp);
    if (!code || !stack || (registers->rsp - stack->start < NEEDED_STACK && strcmp(stack->path, "[stack]") != 0))
        return false;
    const char *name = basename(code->path);
    if (starts_with_any(name, TEXTS("ld-", "libvramtrace", "libunwind"))) return false;
    /* The vDSO is called from anywhere, allocators included. */
    bool may_hold_locks =
        starts_with_any(name, TEXTS(libc_name(target), "libpthread", "[vdso]")) || strstr(name, "malloc");
    const unsigned long long arguments[] = {registers->rdi, registers->rsi, registers->rdx, registers->r10};
    bool is_waiting = (long)registers->orig_rax >= 0 && (long)registers->rax < 0 &&
                      comfort_of_call((long)registers->orig_rax, arguments) != UNSAFE;
    bool was_cut_short = (long)registers->orig_rax >= 0 && (long)registers->rax == -EINTR;
    return (is_waiting || (!may_hold_locks && !was_cut_short)) && !holds_loader_lock(target, loader, thread->id);
}

/* Returns an errno, or zero with the thread stopped. */
static int stop_thread(struct stopped_thread *thread) {
    int status;
    if (ptrace(PTRACE_SEIZE, thread->id, 0, 0) != 0) return errno;
    ptrace(PTRACE_INTERRUPT, thread->id, 0, 0);
    while (waitpid(thread->id, &status, __WALL) < 0)
        if (errno != EINTR) return errno;
    if (!WIFSTOPPED(status)) return ESRCH;
    bool is_our_stop = status >> 16 == PTRACE_EVENT_STOP && WSTOPSIG(status) == SIGTRAP;
    if (is_our_stop && ptrace(PTRACE_GETREGS, thread->id, 0, &thread->registers) == 0) return 0;
    ptrace(PTRACE_DETACH, thread->id, 0, status >> 16 ? 0 : (long)WSTOPSIG(status)); /* the job's signal came first */
    return EAGAIN;
}

/* A few calls end with EINTR at any stop, which the job would not expect. */
void let_go(struct stopped_thread *thread) {
    enum { ERESTARTNOHAND = 514 };
    struct user_regs_struct *registers = &thread->registers;
    if ((long)registers->orig_rax >= 0 && (long)registers->rax == -EINTR) {
        registers->rax = (unsigned long long)-ERESTARTNOHAND;
        ptrace(PTRACE_SETREGS, thread->id, 0, registers);
    }
    ptrace(PTRACE_DETACH, thread->id, 0, 0);
}

/* Returns zero if a thread is now stopped, and EPERM if none may be. */
static int try_threads(const struct target *target, struct remote_symbol loader, enum comfort wanted,
                       struct stopped_thread *thread) {
    char *path = format_text("/proc/%d/task", target->pid);
    DIR *threads = opendir(path);
    free(path);
    int error = EAGAIN;
    for (const struct dirent *entry; threads && error && error != EPERM && (entry = readdir(threads));) {
        thread->id = (pid_t)strtol(entry->d_name, NULL, 10);
        if (!thread->id || comfort_of_thread(target->pid, thread->id) != wanted || (error = stop_thread(thread)))
            continue;
        if (is_safe(target, loader, thread)) continue;
        let_go(thread);
        error = EAGAIN;
    }
    if (threads) closedir(threads);
    return error;
}

char *stop_at_safe_point(struct target *target, struct stopped_thread *thread) {
    struct remote_symbol loader = find_remote_symbol(target, "ld-", "_rtld_global");
    if (!loader.address)
        return format_text("pid %d has a loader that vramtrace does not know: restart it under vramtrace run",
                           target->pid);
    for (uint64_t start = wall_clock_ms(); wall_clock_ms() - start < PATIENCE_MS; sleep_ms(2)) {
        if (!process_start_ticks(target->pid)) return format_text("pid %d has ended", target->pid);
        read_regions(target);
        for (enum comfort wanted = SEAMLESS; wanted < UNSAFE; wanted++) {
            int error = try_threads(target, loader, wanted, thread);
            if (!error) return NULL;
            if (error == EPERM)
                return format_text("the kernel forbids ptrace on pid %d: a container needs --cap-add SYS_PTRACE, or "
                                   "attach from its host",
                                   target->pid);
        }
    }
    return format_text("no thread of pid %d came to a point where it is safe to load the recorder: try again",
                       target->pid);
}
