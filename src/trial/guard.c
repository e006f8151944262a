#include "trial/guard.h"

#include "base/system.h"
#include "base/text.h"
#include "launch/gpu_guard.h"
#include "launch/landlock.h"
#include "launch/process_tree.h"
#include "launch/signal_guard.h"
#include "trial/connections.h"
#include "trial/family.h"
#include "trial/layer.h"
#include "trial/shared_memory.h"
#include "trial/writes.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Locks and DataLoader's batches live in /dev/shm. The keeper narrows that, and /proc, to what is the job's own. */
static int make_rules(const struct guard *guard) {
    long version = landlock_version();
    uint64_t rights = WRITE_FILE | REMOVE_AND_MAKE | (version >= 2 ? REFER : 0) | (version >= 3 ? TRUNCATE : 0);
    int rules = version > 0 ? new_landlock_rules(rights) : -1;
    if (rules < 0) return -1;
    for (const char *const *path = TEXTS("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom",
                                         "/dev/tty", "/dev/ptmx", "/dev/pts", "/dev/stdout", "/dev/stderr", "/proc");
         *path; path++)
        allow_beneath(rules, *path, rights & (WRITE_FILE | TRUNCATE));
    rights &= ~(uint64_t)MAKE_DEVICE;
    allow_beneath(rules, "/dev/shm", rights);
    allow_beneath(rules, guard->scratch, rights);
    FOR_EACH (path, guard->writable) allow_beneath(rules, *path, rights);
    return rules;
}

static int try_layer(const void *guard) { return enter_layer(guard, NULL); }

static void add_gap(char **gaps, const char *what, const char *means, int error, const char *harm) {
    append_text(gaps, "%s%s (%s: %s), so it could %s", *gaps ? ", nor " : "", what, means, strerror(error), harm);
}

char *raise_guard(struct guard *guard) {
    guard->has_layer = try_in_child(try_layer, guard) == 0;
    clear_layer(guard);
    int filter_error = try_filter(false), asking_error = try_filter(true);
    guard->has_filter = !filter_error;
    guard->asks = !asking_error && !(guard->has_layer && can_scope_signals());
    guard->rules = guard->has_layer ? -1 : make_rules(guard);
    char *gaps = NULL;
    if (!guard->has_layer && guard->rules < 0)
        add_gap(&gaps, "deny the job's writes", "Landlock", errno, "overwrite real files with its results");
    if (guard->rules >= 0 && asking_error)
        add_gap(&gaps, "guard /dev/shm and the modes of files", "seccomp", asking_error, "change them");
    if (filter_error && !can_scope_signals())
        add_gap(&gaps, "hold the job's signals in", "seccomp", filter_error, "stop a real run");
    if (!guard->has_layer && !guard->allows_network && asking_error)
        add_gap(&gaps, "keep the job off the network", "seccomp", asking_error, "upload its results");
    return gaps;
}

bool could_reach_gpu(const struct guard *guard) {
    return !guard->has_layer && guard->rules < 0 && !guard->has_filter && has_gpu_files();
}

/* Root keeps its rights over files and its own processes, and loses those over the machine. */
static bool drop_privileges(void) {
    static const int harmless[] = {CAP_CHOWN,        CAP_DAC_OVERRIDE,     CAP_FOWNER,  CAP_FSETID,
                                   CAP_KILL,         CAP_SETGID,           CAP_SETUID,  CAP_IPC_LOCK,
                                   CAP_SYS_RESOURCE, CAP_NET_BIND_SERVICE, CAP_SYS_NICE};
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct had[2], kept[2] = {0};
    if (syscall(SYS_capget, &header, had) != 0) return false;
    for (size_t i = 0; i < COUNT_OF(harmless); i++) kept->permitted |= had->permitted & 1U << harmless[i];
    kept->effective = kept->permitted;
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && syscall(SYS_capset, &header, kept) == 0;
}

/* A core would go to the system's collector, outside the sandbox. A limit of zero does not stop that, but a limit of
 * one byte does. */
static void leave_no_core(void) {
    if (setrlimit(RLIMIT_CORE, &(struct rlimit){1, 1}) != 0) setrlimit(RLIMIT_CORE, &(struct rlimit){0});
}

static void refuse(struct filter *filter, const int *calls, size_t count) {
    for (size_t i = 0; i < count; i++) add_rule(filter, calls[i], REFUSE(ENOSYS), NULL);
}

static int install_rules(const struct guard *guard, int to_keeper) {
    enum { IO_URING_SETUP = 425 };
    /* Keys and System V objects outlast the process that makes them. io_uring would bypass the system calls that are
     * judged. */
    static const int always[] = {SYS_add_key, SYS_keyctl};
    static const int without_layer[] = {SYS_shmget,     SYS_shmat,   SYS_shmctl,    SYS_semget,    SYS_semop,
                                        SYS_semtimedop, SYS_semctl,  SYS_msgget,    SYS_msgsnd,    SYS_msgrcv,
                                        SYS_msgctl,     SYS_mq_open, SYS_mq_unlink, IO_URING_SETUP};
    struct filter filter = {0};
    refuse_foreign_calls(&filter);
    refuse(&filter, always, COUNT_OF(always));
    RULE(&filter, SYS_ioctl, REFUSE(EPERM), IS(1, TIOCSTI));
    add_gpu_rules(&filter);
    if (!can_scope_signals()) add_signal_rules(&filter, guard->asks);
    if (!guard->has_layer) refuse(&filter, without_layer, COUNT_OF(without_layer));
    if (guard->asks && guard->rules >= 0) add_write_rules(&filter);
    if (guard->asks && !guard->has_layer && !guard->allows_network) add_connection_rules(&filter);
    return guard->asks ? install_asking_filter(&filter, to_keeper) : install_filter(&filter);
}

static const struct guard *kept_guard;

static int judge(const struct question *question) {
    return judge_write(question, kept_guard) ?: judge_connection(question, kept_guard->scratch) ?: judge_signal(question, is_in_family);
}

int enter_guard(const struct guard *guard, char *const *command) {
    struct keeper keeper = {getppid(), guard->lifeline, judge, remove_jobs_shared_memory};
    kept_guard = guard;
    int error = guard->has_layer ? enter_layer(guard, command) : 0;
    if (error) return error;
    int to_keeper = begin_family(&keeper);
    if (to_keeper < 0 || !drop_privileges()) return errno;
    leave_no_core();
    if (guard->rules >= 0 || can_scope_signals())
        error = enter_landlock(guard->rules >= 0 ? guard->rules : new_landlock_rules(0));
    return error ?: guard->has_filter ? install_rules(guard, to_keeper) : 0;
}
