/* fuzz.mk sends these calls here. test_fuzz.py notices if the analyser starts to use another that takes a path. */
#include "confinement.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

extern __typeof__(open) __real_open;
extern __typeof__(fopen) __real_fopen;
extern __typeof__(stat) __real_stat;
extern __typeof__(lstat) __real_lstat;
extern __typeof__(readlink) __real_readlink;
extern __typeof__(statx) __real_statx;
extern __typeof__(access) __real_access;
extern __typeof__(faccessat) __real_faccessat;
extern __typeof__(fstatat) __real_fstatat;
extern __typeof__(openat) __real_openat;
extern __typeof__(scandir) __real_scandir;

static const char *allowed;

void confine_to(const char *folder) { allowed = folder; }

static bool is_allowed(const char *path) {
    size_t length = allowed ? strlen(allowed) : 0;
    if (length && strncmp(path, allowed, length) == 0 && (!path[length] || path[length] == '/') &&
        !strstr(path + length, "/.."))
        return true;
    errno = ENOENT;
    return false;
}

int __wrap_open(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return is_allowed(path) ? __real_open(path, flags, mode) : -1;
}

FILE *__wrap_fopen(const char *path, const char *mode) { return is_allowed(path) ? __real_fopen(path, mode) : NULL; }

int __wrap_stat(const char *path, struct stat *status) { return is_allowed(path) ? __real_stat(path, status) : -1; }

int __wrap_lstat(const char *path, struct stat *status) { return is_allowed(path) ? __real_lstat(path, status) : -1; }

ssize_t __wrap_readlink(const char *path, char *target, size_t size) {
    return is_allowed(path) ? __real_readlink(path, target, size) : -1;
}

/* With no path it asks about a descriptor. */
int __wrap_statx(int fd, const char *path, int flags, unsigned mask, struct statx *status) {
    return !*path || is_allowed(path) ? __real_statx(fd, path, flags, mask, status) : -1;
}

int __wrap_access(const char *path, int mode) { return is_allowed(path) ? __real_access(path, mode) : -1; }

int __wrap_faccessat(int folder, const char *path, int mode, int flags) {
    return is_allowed(path) ? __real_faccessat(folder, path, mode, flags) : -1;
}

int __wrap_fstatat(int folder, const char *path, struct stat *status, int flags) {
    return is_allowed(path) ? __real_fstatat(folder, path, status, flags) : -1;
}

/* The analyser makes no file with it. */
int __wrap_openat(int folder, const char *path, int flags, ...) {
    return is_allowed(path) ? __real_openat(folder, path, flags, 0) : -1;
}

int __wrap_scandir(const char *path, struct dirent ***entries, int (*filter)(const struct dirent *),
                   int (*compare)(const struct dirent **, const struct dirent **)) {
    return is_allowed(path) ? __real_scandir(path, entries, filter, compare) : -1;
}
