#include "sim/lazy/lazy.h"

#include "sim/common/calls.h"
#include "sim/common/original.h"

#include <errno.h>
#include <limits.h>
#include <linux/fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Flags that mean nothing together. They follow the file through dup, fork and exec. */
enum { LAZY_FLAGS = O_RDONLY | O_APPEND };

static int control(int fd, int command) { return (int)syscall(SYS_fcntl, fd, command); }

bool is_lazy(int fd) {
    int flags = control(fd, F_GETFL);
    return flags >= 0 && (flags & (O_ACCMODE | O_APPEND)) == LAZY_FLAGS;
}

bool is_kept(const char *path) {
    const char *end = strchr(getenv(LAZY_VARIABLE) ?: "", '\n');
    if (!end) return true;
    for (const char *kept = end + 1; (end = strchr(kept, '\n')); kept = end + 1) {
        size_t length = (size_t)(end - kept);
        if (strncmp(path, kept, length) == 0 && (length == 1 || strchr("/", path[length]))) return true;
    }
    return false;
}

struct link {
    char path[32];
};

static struct link link_to(int fd) {
    struct link link;
    snprintf(link.path, sizeof link.path, "/proc/self/fd/%d", fd);
    return link;
}

/* The trial's own files need no copy. Nor are they the same to every process unless they are opened as asked. */
static bool is_from_before(const struct stat *status) {
    const char *start = getenv(LAZY_VARIABLE);
    return start && status->st_ctim.tv_sec * 1000000000LL + status->st_ctim.tv_nsec < strtoll(start, NULL, 10);
}

static int open_lazily(int folder, const char *path, int flags, off_t least_size) {
    struct stat status;
    if ((flags & (O_ACCMODE | O_TRUNC | O_APPEND | O_EXCL | O_DIRECTORY | O_PATH)) != O_RDWR) return -1;
    int saved_errno = errno, fd = -1;
    if (syscall(SYS_newfstatat, folder, path, &status, 0) == 0 && S_ISREG(status.st_mode) &&
        status.st_size >= least_size && is_from_before(&status) &&
        (syscall(SYS_faccessat, folder, path, W_OK) == 0 || errno == EROFS || status.st_mode & S_IWGRP))
        fd = (int)syscall(SYS_openat, folder, path, (flags & ~(O_ACCMODE | O_CREAT)) | LAZY_FLAGS);
    char real[PATH_MAX] = "";
    if (fd >= 0 && (readlink(link_to(fd).path, real, sizeof real - 1) < 0 || is_kept(real))) fd = close(fd) | -1;
    errno = saved_errno;
    return fd;
}

/* Without privilege a layer cannot copy a file of another group, but it can put a new one in its place. */
static bool makes_way(int folder, const char *path) {
    if (errno != EOVERFLOW) return false;
    bool is_gone = syscall(SYS_unlinkat, folder, path, 0) == 0;
    errno = EOVERFLOW;
    return is_gone;
}

static int open_as_asked(int folder, const char *path, int flags, unsigned mode) {
    static void *_Atomic cache;
    int (*next)(const char *, int, ...) = find_original(&cache, "open64", NULL);
    return folder == AT_FDCWD ? next(path, flags, mode) : (int)syscall(SYS_openat, folder, path, flags, mode);
}

static int open_somehow(int folder, const char *path, int flags, va_list rest) {
    unsigned mode = flags & (O_CREAT | __O_TMPFILE) ? va_arg(rest, unsigned) : 0;
    int fd = open_lazily(folder, path, flags, MEBIBYTE);
    if (fd >= 0) return fd;
    fd = open_as_asked(folder, path, flags, mode);
    if (fd < 0 && flags & O_TRUNC && flags & O_CREAT && makes_way(folder, path))
        return open_as_asked(folder, path, flags, mode);
    bool is_denied = fd < 0 && (errno == EACCES || errno == EROFS || errno == EOVERFLOW);
    return is_denied ? open_lazily(folder, path, flags, 1) : fd;
}

/* On a 64-bit machine, each is the same as its twin whose name ends in 64. */
#define HOOK(type, name, ...)                            \
    EXPORT type hook_##name(__VA_ARGS__) __asm__(#name); \
    type hook_##name(__VA_ARGS__)
#define TWIN(name) EXPORT __typeof__(hook_##name) hook_##name##64 __asm__(#name "64") __attribute__((alias(#name)))

HOOK(int, open, const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int fd = open_somehow(AT_FDCWD, path, flags, rest);
    va_end(rest);
    return fd;
}
TWIN(open);

HOOK(int, openat, int folder, const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int fd = open_somehow(folder, path, flags, rest);
    va_end(rest);
    return fd;
}
TWIN(openat);

HOOK(FILE *, fopen, const char *path, const char *mode) {
    static void *_Atomic cache;
    __typeof__(fopen) *next = find_original(&cache, "fopen64", NULL);
    FILE *file = next(path, mode);
    return !file && *mode == 'w' && makes_way(AT_FDCWD, path) ? next(path, mode) : file;
}
TWIN(fopen);

/* Opens it as the job asked. On failure errno says why. */
static bool make_writable(int fd) {
    int flags = control(fd, F_GETFL) & ~(LAZY_FLAGS | O_NOFOLLOW);
    int writable = (int)syscall(SYS_openat, AT_FDCWD, link_to(fd).path, flags | O_RDWR | O_CLOEXEC);
    if (writable < 0) return false;
    lseek(writable, lseek(fd, 0, SEEK_CUR), SEEK_SET);
    bool is_done = syscall(SYS_dup3, writable, fd, control(fd, F_GETFD) & FD_CLOEXEC ? O_CLOEXEC : 0) == fd;
    close(writable);
    return is_done;
}

static bool is_worth_another_try(int fd) {
    int error = errno;
    if ((error == EBADF || error == EINVAL) && is_lazy(fd)) return make_writable(fd);
    errno = error;
    return false;
}

/* Their arguments are the system call's, and all are words. */
#define WRITING(name, call, written)                                                                        \
    HOOK(long, name, long a, long b, long c, long d, long e, long f) {                                      \
        long result = syscall(call, a, b, c, d, e, f);                                                      \
        return result < 0 && is_worth_another_try((int)written) ? syscall(call, a, b, c, d, e, f) : result; \
    }

WRITING(write, SYS_write, a)
WRITING(writev, SYS_writev, a)
WRITING(pwrite, SYS_pwrite64, a)
TWIN(pwrite);
WRITING(pwritev, SYS_pwritev, a)
TWIN(pwritev);
WRITING(ftruncate, SYS_ftruncate, a)
TWIN(ftruncate);
WRITING(fallocate, SYS_fallocate, a)
TWIN(fallocate);
WRITING(sendfile, SYS_sendfile, a)
TWIN(sendfile);
WRITING(copy_file_range, SYS_copy_file_range, c)
WRITING(fcntl, SYS_fcntl, a) /* for a write lock */
TWIN(fcntl);

/* What a stream writes does not pass through here. */
HOOK(FILE *, fdopen, int fd, const char *mode) {
    static void *_Atomic cache;
    __typeof__(fdopen) *next = find_original(&cache, "fdopen", NULL);
    return strpbrk(mode, "wa+") && is_lazy(fd) && !make_writable(fd) ? NULL : next(fd, mode);
}
