#include "trial/writes.h"

#include "base/system.h"
#include "base/text.h"
#include "trial/family.h"
#include "trial/folders.h"
#include "trial/shared_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

enum { OPENAT2 = 437, FCHMODAT2 = 452, SETXATTRAT = 463, REMOVEXATTRAT = 466, FILE_SETATTR = 469 };
enum { NONE = -1 };

enum change {
    OPENS,
    MAKES,
    REMOVES,
    ALTERS,
    ALTERS_LINK, /* without following it */
};

/* The places of its arguments. A call with two paths has two rows. */
static const struct call {
    int number;
    enum change change;
    int folder, path, flags;
} calls[] = {
    {SYS_openat, OPENS, 0, 1, 2},
    {SYS_mkdirat, MAKES, 0, 1, NONE},
    {SYS_mknodat, MAKES, 0, 1, NONE},
    {SYS_unlinkat, REMOVES, 0, 1, NONE},
    {SYS_symlinkat, MAKES, 1, 2, NONE},
    {SYS_linkat, ALTERS_LINK, 0, 1, NONE},
    {SYS_linkat, MAKES, 2, 3, NONE},
    {SYS_renameat, REMOVES, 0, 1, NONE},
    {SYS_renameat, MAKES, 2, 3, NONE},
    {SYS_renameat2, REMOVES, 0, 1, NONE},
    {SYS_renameat2, MAKES, 2, 3, NONE},
    {SYS_bind, MAKES, NONE, 1, NONE},
    {SYS_truncate, ALTERS, NONE, 0, NONE},
    {SYS_fchmod, ALTERS, 0, NONE, NONE},
    {SYS_fchmodat, ALTERS, 0, 1, NONE},
    {FCHMODAT2, ALTERS, 0, 1, 3},
    {SYS_fchown, ALTERS, 0, NONE, NONE},
    {SYS_fchownat, ALTERS, 0, 1, 4},
    {SYS_utimensat, ALTERS, 0, 1, 3},
    {SYS_setxattr, ALTERS, NONE, 0, NONE},
    {SYS_lsetxattr, ALTERS_LINK, NONE, 0, NONE},
    {SYS_fsetxattr, ALTERS, 0, NONE, NONE},
    {SETXATTRAT, ALTERS, 0, 1, 2},
    {SYS_removexattr, ALTERS, NONE, 0, NONE},
    {SYS_lremovexattr, ALTERS_LINK, NONE, 0, NONE},
    {SYS_fremovexattr, ALTERS, 0, NONE, NONE},
    {REMOVEXATTRAT, ALTERS, 0, 1, 2},
    {FILE_SETATTR, ALTERS, 0, 1, 4},
#ifdef SYS_open
    {SYS_open, OPENS, NONE, 0, 1},
    {SYS_creat, OPENS, NONE, 0, NONE},
    {SYS_mkdir, MAKES, NONE, 0, NONE},
    {SYS_mknod, MAKES, NONE, 0, NONE},
    {SYS_rmdir, REMOVES, NONE, 0, NONE},
    {SYS_unlink, REMOVES, NONE, 0, NONE},
    {SYS_symlink, MAKES, NONE, 1, NONE},
    {SYS_link, ALTERS_LINK, NONE, 0, NONE},
    {SYS_link, MAKES, NONE, 1, NONE},
    {SYS_rename, REMOVES, NONE, 0, NONE},
    {SYS_rename, MAKES, NONE, 1, NONE},
    {SYS_chmod, ALTERS, NONE, 0, NONE},
    {SYS_chown, ALTERS, NONE, 0, NONE},
    {SYS_lchown, ALTERS_LINK, NONE, 0, NONE},
    {SYS_utime, ALTERS, NONE, 0, NONE},
    {SYS_utimes, ALTERS, NONE, 0, NONE},
    {SYS_futimesat, ALTERS, 0, 1, NONE},
#endif
};

#define FOR_EACH_CALL(call) for (const struct call *call = calls; call < calls + COUNT_OF(calls); call++)

void add_write_rules(struct filter *filter) {
    FOR_EACH_CALL(call) {
        if (call->change == OPENS && call->flags != NONE)
            RULE(filter, call->number, ASK, {call->flags, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY, true});
        else
            add_rule(filter, call->number, ASK, NULL);
    }
    add_rule(filter, OPENAT2, REFUSE(ENOSYS), NULL); /* whose callers fall back on openat */
    RULE(filter, SYS_ioctl, REFUSE(EACCES), IS(1, (uint32_t)FS_IOC_SETFLAGS));
    RULE(filter, SYS_ioctl, REFUSE(EACCES), IS(1, (uint32_t)FS_IOC_FSSETXATTR));
}

/* False if it cannot be read. It stays empty for a call that is about a descriptor, or a socket with no file. */
static bool read_path(const struct question *question, const struct call *call, char path[PATH_MAX]) {
    uint64_t address = call->path == NONE ? 0 : question->call.args[call->path];
    if (!address) return true;
    if (call->number != SYS_bind) return read_from_asker(question, address, path, PATH_MAX - 1);
    struct sockaddr_un local = {0};
    if (!read_from_asker(question, address, &local, MINIMUM((socklen_t)question->call.args[2], sizeof local)))
        return false;
    if (local.sun_family == AF_UNIX) memcpy(path, local.sun_path, sizeof local.sun_path);
    return true;
}

/* A new string, which names for us what the path names for the asker. */
static char *as_asker_sees(const struct question *question, const struct call *call, const char *path) {
    unsigned asker = question->thread;
    int folder = call->folder == NONE ? AT_FDCWD : (int)question->call.args[call->folder];
    if (starts_with_any(path, TEXTS("/proc/self/", "/proc/thread-self/")))
        return format_text("/proc/%u%s", asker, strchr(path + strlen("/proc/"), '/'));
    if (starts_with(path, "/dev/fd/")) return format_text("/proc/%u%s", asker, path + strlen("/dev"));
    if (*path == '/') return format_text("%s", path);
    if (folder == AT_FDCWD) return format_text("/proc/%u/cwd/%s", asker, path);
    return format_text("/proc/%u/fd/%d%s%s", asker, folder, *path ? "/" : "", path);
}

/* A new string, or NULL if its folder does not exist. The entry itself need not. */
static char *resolve(char *path, bool follows) {
    char *real = follows ? realpath(path, NULL) : NULL;
    if (real) return real;
    for (char *end = path + strlen(path); end > path + 1 && *--end == '/';) *end = '\0';
    char *name = strrchr(path, '/');
    *name = '\0';
    real = realpath(*path ? path : "/", NULL);
    *name = '/';
    if (real) append_text(&real, "%s", name + !real[1]);
    return real;
}

static bool may_change(const struct question *question, const struct call *call, const char *real,
                       const struct guard *guard) {
    bool is_allowed = is_within(real, guard->scratch), alters = call->change >= ALTERS;
    FOR_EACH (path, guard->writable) is_allowed |= is_within(real, *path);
    if (is_allowed) return true;
    if (is_in_shared_memory(real)) {
        bool creates = call->change == OPENS && (call->flags == NONE || question->call.args[call->flags] & O_CREAT);
        return claim_shared_memory(real, creates || call->change == MAKES, call->change == REMOVES);
    }
    if (is_beneath(real, "/proc")) return is_in_family((pid_t)strtol(real + strlen("/proc/"), NULL, 10));
    struct stat status;
    return !alters || is_beneath(real, "/dev/pts") || lstat(real, &status) != 0; /* Landlock has the last word */
}

static bool follows_link(const struct question *question, const struct call *call) {
    uint64_t flags = call->flags == NONE ? 0 : question->call.args[call->flags];
    return call->change == OPENS ? !(flags & O_NOFOLLOW) : call->change == ALTERS && !(flags & AT_SYMLINK_NOFOLLOW);
}

int judge_write(const struct question *question, const struct guard *guard) {
    FOR_EACH_CALL(call) {
        if (call->number != question->call.nr) continue;
        char path[PATH_MAX] = "";
        if (!read_path(question, call, path)) return EACCES;
        if (!*path && call->change < ALTERS) continue;
        char *named = as_asker_sees(question, call, path),
             *real = resolve(named, !*path || follows_link(question, call));
        bool is_allowed = !real || may_change(question, call, real, guard);
        free(named);
        free(real);
        if (!is_allowed) return EACCES;
    }
    return 0;
}
