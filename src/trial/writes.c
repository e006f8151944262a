#include "trial/writes.h"

#include "base/system.h"
#include "base/text.h"
#include "trial/family.h"
#include "trial/folders.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/fs.h>
#include <search.h>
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
    NAMES, /* makes or removes an entry */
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
    {SYS_mkdirat, NAMES, 0, 1, NONE},
    {SYS_mknodat, NAMES, 0, 1, NONE},
    {SYS_unlinkat, NAMES, 0, 1, NONE},
    {SYS_symlinkat, NAMES, 1, 2, NONE},
    {SYS_linkat, NAMES, 0, 1, NONE},
    {SYS_linkat, NAMES, 2, 3, NONE},
    {SYS_renameat, NAMES, 0, 1, NONE},
    {SYS_renameat, NAMES, 2, 3, NONE},
    {SYS_renameat2, NAMES, 0, 1, NONE},
    {SYS_renameat2, NAMES, 2, 3, NONE},
    {SYS_bind, NAMES, NONE, 1, NONE},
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
    {SYS_mkdir, NAMES, NONE, 0, NONE},
    {SYS_mknod, NAMES, NONE, 0, NONE},
    {SYS_rmdir, NAMES, NONE, 0, NONE},
    {SYS_unlink, NAMES, NONE, 0, NONE},
    {SYS_symlink, NAMES, NONE, 1, NONE},
    {SYS_link, NAMES, NONE, 0, NONE},
    {SYS_link, NAMES, NONE, 1, NONE},
    {SYS_rename, NAMES, NONE, 0, NONE},
    {SYS_rename, NAMES, NONE, 1, NONE},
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

static char *shared_memory;
static void *jobs_entries; /* a tree of its paths directly in there */

static int by_text(const void *a, const void *b) { return strcmp(a, b); }

/* An entry is the job's if it did not exist when the job last named it. */
static bool claim_entry(const char *real, bool removes) {
    size_t length = strlen(shared_memory) + 1;
    char *entry = format_text("%.*s", (int)(length + strcspn(real + length, "/")), real);
    char **node = tfind(entry, &jobs_entries, by_text), *known = node ? *node : NULL;
    struct stat status;
    bool is_new = !known && lstat(entry, &status) != 0;
    if (known && removes && strcmp(entry, real) == 0) {
        tdelete(entry, &jobs_entries, by_text);
        free(known);
    }
    if (is_new && !removes) return tsearch(entry, &jobs_entries, by_text);
    free(entry);
    return node || is_new;
}

static void remove_entry(void *path) { remove_folder(path); }

void remove_jobs_shared_memory(void) { tdestroy(jobs_entries, remove_entry); }

/* Such a name is free again, perhaps for a real run to take. */
static bool is_sure_to_remove(const struct question *question, const char *real) {
    struct stat status;
    bool unlinks = question->call.nr == SYS_unlinkat && !question->call.args[2];
#ifdef SYS_unlink
    unlinks |= question->call.nr == SYS_unlink;
#endif
    return unlinks && (lstat(real, &status) != 0 || !S_ISDIR(status.st_mode));
}

static bool may_change(const struct question *question, const struct call *call, const char *real,
                       const struct guard *guard) {
    bool is_allowed = is_within(real, guard->scratch), alters = call->change >= ALTERS;
    FOR_EACH (path, guard->writable) is_allowed |= is_within(real, *path);
    if (is_allowed) return true;
    if (shared_memory && is_beneath(real, shared_memory)) {
        bool makes = call->change != OPENS || call->flags == NONE || question->call.args[call->flags] & O_CREAT;
        return (!makes && access(real, F_OK) != 0) || claim_entry(real, is_sure_to_remove(question, real));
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
    if (!shared_memory) shared_memory = realpath("/dev/shm", NULL);
    FOR_EACH_CALL(call) {
        if (call->number != question->call.nr) continue;
        char path[PATH_MAX] = "";
        if (!read_path(question, call, path)) return EACCES;
        if (!*path && call->change == NAMES) continue;
        char *named = as_asker_sees(question, call, path),
             *real = resolve(named, !*path || follows_link(question, call));
        bool is_allowed = !real || may_change(question, call, real, guard);
        free(named);
        free(real);
        if (!is_allowed) return EACCES;
    }
    return 0;
}
