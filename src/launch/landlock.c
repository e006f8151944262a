#include "launch/landlock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

/* The calls have the same numbers on x86-64 and aarch64. */
enum { CREATE_RULESET = 444, ADD_RULE = 445, RESTRICT_SELF = 446 };
enum { ASK_VERSION = 1, RULE_PATH_BENEATH = 1, SCOPE_SIGNAL = 1 << 1 };

long landlock_version(void) { return syscall(CREATE_RULESET, NULL, 0, ASK_VERSION); }

int new_landlock_rules(uint64_t denied_rights) {
    struct {
        uint64_t files, network, scopes;
    } handled = {denied_rights, 0, can_scope_signals() ? SCOPE_SIGNAL : 0};
    return (int)syscall(CREATE_RULESET, &handled, sizeof handled, 0);
}

void allow_beneath(int rules, const char *path, uint64_t rights) {
    struct __attribute__((packed)) {
        uint64_t rights;
        int32_t file;
    } rule = {rights, open(path, O_PATH | O_CLOEXEC)};
    struct stat status;
    if (rule.file < 0) return;
    if (fstat(rule.file, &status) != 0 || !S_ISDIR(status.st_mode)) rule.rights &= WRITE_FILE | TRUNCATE;
    syscall(ADD_RULE, rules, RULE_PATH_BENEATH, &rule, 0);
    close(rule.file);
}

int enter_landlock(int rules) {
    if (rules < 0) return errno;
    int error = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && syscall(RESTRICT_SELF, rules, 0) == 0 ? 0 : errno;
    close(rules);
    return error;
}
