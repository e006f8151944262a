/* Gives a job on trial the changed text of its files, so that the user's own are never edited. */
#include "sim/common/calls.h"
#include "sim/common/original.h"
#include "sim/probe/probe.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool find_replacement(const char *root, const char *path, char found[PATH_MAX]) {
    char real[PATH_MAX];
    struct stat status;
    return realpath(path, real) && snprintf(found, PATH_MAX, "%s%s", root, real) < PATH_MAX &&
           stat(found, &status) == 0 && S_ISREG(status.st_mode);
}

/* Python would take the old one for the changed file, or leave a new one that passes for the real file's. */
static bool is_compiled_replacement(const char *root, const char *path, char scratch[PATH_MAX]) {
    const char *cache = strstr(path, "__pycache__/"), *name = cache ? cache + strlen("__pycache__/") : NULL;
    char source[PATH_MAX];
    return cache &&
           snprintf(source, sizeof source, "%.*s%.*s.py", (int)(cache - path), path, (int)strcspn(name, "."), name) <
               PATH_MAX &&
           find_replacement(root, source, scratch);
}

/* NULL, with errno set, for a file that must not be opened. */
static const char *path_to_open(const char *path, bool only_reads, char found[PATH_MAX]) {
    const char *root = getenv(REPLACED_VARIABLE);
    if (path && only_reads) probe_note_opening(path);
    if (!root || !path) return path;
    int saved_errno = errno;
    if (is_compiled_replacement(root, path, found)) {
        errno = EACCES;
        return NULL;
    }
    bool is_replaced = only_reads && find_replacement(root, path, found);
    errno = saved_errno;
    return is_replaced ? found : path;
}

/* On a 64-bit machine, each is the same as its twin whose name ends in 64. */
EXPORT int open_file(const char *, int, ...) __asm__("open");
EXPORT int open_large_file(const char *, int, ...) __asm__("open64") __attribute__((alias("open")));
int open_file(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    unsigned mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, unsigned) : 0;
    va_end(rest);
    char found[PATH_MAX];
    const char *chosen = path_to_open(path, (flags & O_ACCMODE) == O_RDONLY, found);
    return chosen || !path ? (int)syscall(SYS_openat, AT_FDCWD, chosen, flags, mode) : -1;
}

EXPORT FILE *open_stream(const char *, const char *) __asm__("fopen");
EXPORT FILE *open_large_stream(const char *, const char *) __asm__("fopen64") __attribute__((alias("fopen")));
FILE *open_stream(const char *path, const char *mode) {
    static void *_Atomic cache;
    __typeof__(open_stream) *original = find_original(&cache, "fopen64", NULL);
    char found[PATH_MAX];
    const char *chosen = path_to_open(path, *mode == 'r' && !strchr(mode, '+'), found);
    return chosen || !path ? original(chosen, mode) : NULL;
}
