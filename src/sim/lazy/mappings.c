/* A file that was opened lazily is mapped for reading, and the first write to it is caught as a fault. */
#include "sim/lazy/lazy.h"

#include "sim/common/calls.h"
#include "sim/common/original.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct sigaction jobs_action;
static _Atomic bool is_catching;

static int set_action(int number, const struct sigaction *action, struct sigaction *old) {
    static void *_Atomic cache;
    return ((__typeof__(sigaction) *)find_original(&cache, "sigaction", NULL))(number, action, old);
}

/* Where no copy can be made, the writes stay in this process. */
static bool map_writable(uintptr_t start, size_t length, const char *path, off_t offset) {
    int fd = (int)syscall(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC);
    int kind = fd >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_NORESERVE;
    if (fd < 0) fd = (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return false;
    bool is_mapped = syscall(SYS_mmap, start, length, PROT_READ | PROT_WRITE, kind | MAP_FIXED, fd, offset) != -1;
    close(fd);
    return is_mapped;
}

/* The kernel's own list stays right through munmap, mremap and fork. */
static bool let_write_to(uintptr_t address) {
    static _Thread_local uintptr_t last_retried __attribute__((tls_model("initial-exec")));
    char line[PATH_MAX + 128];
    FILE *maps = fopen("/proc/self/maps", "re");
    bool can_go_on = false;
    while (maps && fgets(line, sizeof line, maps)) {
        char *rest, *path = strchr(line, '/');
        uintptr_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
        if (!path || address < start || address >= end) continue;
        path[strcspn(path, "\n")] = '\0';
        if (strncmp(rest, " r--s ", 6) == 0)
            can_go_on = !is_kept(path) && map_writable(start, end - start, path, strtoll(rest + 6, NULL, 16));
        else if (rest[2] == 'w' && address != last_retried) /* another thread came first */
            can_go_on = true, last_retried = address;
        break;
    }
    if (maps) fclose(maps);
    return can_go_on;
}

static void on_fault(int number, siginfo_t *info, void *context) {
    int saved_errno = errno;
    bool can_go_on = info->si_code == SEGV_ACCERR && let_write_to((uintptr_t)info->si_addr);
    errno = saved_errno;
    if (can_go_on) return;
    if (jobs_action.sa_handler == SIG_DFL || jobs_action.sa_handler == SIG_IGN || jobs_action.sa_flags & SA_RESETHAND) {
        set_action(number, &jobs_action, NULL);
        is_catching = false;
        if (info->si_code <= 0) raise(number); /* a real fault comes again by itself */
    } else if (jobs_action.sa_flags & SA_SIGINFO) {
        jobs_action.sa_sigaction(number, info, context);
    } else {
        jobs_action.sa_handler(number);
    }
}

static void catch_faults(void) {
    struct sigaction ours = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER}, old;
    if (set_action(SIGSEGV, &ours, &old) == 0 && old.sa_sigaction != on_fault) jobs_action = old;
    is_catching = true;
}

/* faulthandler and DataLoader's workers set handlers of their own. */
EXPORT int sigaction(int sig, const struct sigaction *act, struct sigaction *oact) {
    if (sig != SIGSEGV || !is_catching) return set_action(sig, act, oact);
    struct sigaction old = jobs_action;
    if (act) jobs_action = *act;
    if (oact) *oact = old;
    return 0;
}

EXPORT sighandler_t signal(int sig, sighandler_t handler) {
    static void *_Atomic cache;
    if (sig != SIGSEGV || !is_catching)
        return ((__typeof__(signal) *)find_original(&cache, "signal", NULL))(sig, handler);
    struct sigaction old;
    sigaction(sig, &(struct sigaction){.sa_handler = handler}, &old);
    return old.sa_handler;
}

EXPORT void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset) {
    if (flags & MAP_SHARED && prot & PROT_WRITE && !(flags & MAP_ANONYMOUS) && is_lazy(fd)) {
        catch_faults();
        prot = PROT_READ;
    }
    return (void *)syscall(SYS_mmap, addr, len, (long)prot, (long)flags, (long)fd, offset);
}
EXPORT void *mmap64(void *addr, size_t len, int prot, int flags, int fd, off64_t offset) __attribute__((alias("mmap")));
