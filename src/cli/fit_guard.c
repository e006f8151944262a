#include "cli/fit_guard.h"

#include "base/memory.h"
#include "base/text.h"
#include "trace/location.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

/* From linux/landlock.h, which older systems lack. The calls have the same numbers on x86-64 and aarch64. */
enum { CREATE_RULESET = 444, ADD_RULE = 445, RESTRICT_SELF = 446, ASK_VERSION = 1, RULE_PATH_BENEATH = 1 };
enum { WRITE_FILE = 1 << 1, REMOVE_AND_MAKE = 0x1ff << 4, REFER = 1 << 13, TRUNCATE = 1 << 14 };

struct __attribute__((packed)) path_rule {
    uint64_t rights;
    int32_t file;
};

static bool add_rule(const struct guard *guard, const char *path, int open_flags, uint64_t rights) {
    struct path_rule rule = {rights & guard->rights, open(path, O_PATH | O_CLOEXEC | open_flags)};
    struct stat status;
    if (rule.file < 0) return false;
    if (fstat(rule.file, &status) != 0 || !S_ISDIR(status.st_mode)) rule.rights &= WRITE_FILE | TRUNCATE;
    bool is_added = guard->rules < 0 || syscall(ADD_RULE, guard->rules, RULE_PATH_BENEATH, &rule, 0) == 0;
    close(rule.file);
    return is_added;
}

bool guard_allow(const struct guard *guard, const char *path) { return add_rule(guard, path, 0, UINT64_MAX); }

/* Landlock cannot make an exception beneath a rule. So a folder that holds the working folder is allowed entry by
 * entry, without the one that leads there. */
static void allow_around(const struct guard *guard, const char *path, const char *working) {
    char folder[PATH_MAX];
    if (!path || !realpath(path, folder) || strcmp(folder, "/") == 0 || strcmp(folder, working) == 0) return;
    size_t length = strlen(folder);
    if (!starts_with(working, folder) || working[length] != '/') {
        guard_allow(guard, folder);
        return;
    }
    char *spared = format_text("%.*s", (int)strcspn(working + length + 1, "/"), working + length + 1);
    DIR *entries = opendir(folder);
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        if (equals_any(entry->d_name, TEXTS(".", "..", spared))) continue;
        char *sibling = format_text("%s/%s", folder, entry->d_name);
        add_rule(guard, sibling, O_NOFOLLOW, UINT64_MAX);
        free(sibling);
    }
    if (entries) closedir(entries);
    free(spared);
}

/* A cache that does not exist yet is made here, since the job could not. */
static void allow_cache(const struct guard *guard, const char *path, const char *working) {
    if (path && *path && make_folders(path) >= 0) allow_around(guard, path, working);
}

static void allow_usual_places(const struct guard *guard) {
    char working[PATH_MAX];
    if (!getcwd(working, sizeof working)) *working = '\0';
    for (const char *const *path = TEXTS("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom",
                                         "/dev/tty", "/dev/ptmx", "/dev/pts", "/dev/stdout", "/dev/stderr", "/proc");
         *path; path++)
        add_rule(guard, *path, 0, WRITE_FILE | TRUNCATE);
    for (const char *const *path = TEXTS("/tmp", "/var/tmp", "/dev/shm", getenv("TMPDIR")); *path; path++)
        allow_around(guard, *path, working);
    for (const char *const *name = TEXTS("XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE", "HF_DATASETS_CACHE", "TORCH_HOME",
                                         "TORCH_EXTENSIONS_DIR");
         *name; name++)
        allow_cache(guard, getenv(*name), working);
    char *cache = getenv("HOME") ? format_text("%s/.cache", getenv("HOME")) : NULL;
    allow_cache(guard, cache, working);
    free(cache);
}

struct guard make_guard(void) {
    long version = syscall(CREATE_RULESET, NULL, 0, ASK_VERSION);
    struct guard guard = {-1,
                          WRITE_FILE | REMOVE_AND_MAKE | (version >= 2 ? REFER : 0) | (version >= 3 ? TRUNCATE : 0)};
    if (version > 0) guard.rules = (int)syscall(CREATE_RULESET, &guard.rights, sizeof guard.rights, 0);
    if (guard.rules >= 0) allow_usual_places(&guard);
    return guard;
}

bool guard_denies_truncation(const struct guard *guard) { return guard->rules >= 0 && guard->rights & TRUNCATE; }

int enter_guard(const struct guard *guard) {
    if (guard->rules < 0) return 0;
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && syscall(RESTRICT_SELF, guard->rules, 0) == 0 ? 0 : errno;
}
