#include "trial/sandbox.h"

#include "base/complain.h"
#include "base/files.h"
#include "base/system.h"
#include "base/text.h"
#include "launch/background.h"
#include "sim/lazy/lazy.h"
#include "trial/folders.h"
#include "trial/layer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

static char scratch[PATH_MAX];
static pid_t owner;

static void remove_scratch(void) {
    if (getpid() != owner) return;
    remove_folder(scratch);
    signal_janitor(SIGKILL);
}

/* It comes from one of our own writes, so nothing is interrupted halfway. */
static void on_broken_pipe(int number) {
    remove_scratch();
    signal(number, SIG_DFL);
    raise(number);
}

/* For a death that runs no handler. Returns the lifeline. */
static int start_janitor(void) {
    int ends[2];
    pid_t janitor = pipe2(ends, O_CLOEXEC) == 0 ? fork_janitor(ends[0]) : -1;
    if (janitor < 0) fail(1, "cannot start a process: %s", strerror(errno));
    if (!janitor) {
        (void)!read(ends[0], &(char){0}, 1);
        remove_folder(scratch);
        _exit(0);
    }
    close(ends[0]);
    return ends[1];
}

char *open_sandbox(struct sandbox *sandbox) {
    const char *temporary = choose_temporary_folder();
    char *pattern = format_text("%s/fit-XXXXXX", temporary); /* short, as jobs put sockets beneath it */
    if (!mkdtemp(pattern) || !realpath(pattern, scratch))
        fail(1, "cannot make a folder in %s: %s", temporary, strerror(errno));
    free(pattern);
    owner = getpid();
    atexit(remove_scratch);
    struct sigaction inherited;
    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = on_broken_pipe}, &inherited);
    if (inherited.sa_handler == SIG_IGN) signal(SIGPIPE, SIG_IGN);
    sandbox->guard.scratch = scratch;
    sandbox->guard.lifeline = start_janitor();
    return raise_guard(&sandbox->guard);
}

static uint64_t free_in_scratch(void) {
    struct statvfs system;
    return statvfs(scratch, &system) == 0 && system.f_blocks ? system.f_bavail * system.f_frsize : UINT64_MAX;
}

/* A real run may need the same disk. */
static uint64_t choose_reserve(void) {
    uint64_t bytes = free_in_scratch();
    return MAXIMUM(MINIMUM(bytes / 2, 2 * GIB), is_in_ram(scratch) ? excess(bytes, MOST_IN_RAM) : 0);
}

char *why_no_room(const struct sandbox *sandbox) {
    if (free_in_scratch() >= sandbox->reserve) return NULL;
    return format_text("what it writes is held in %.*s, which %s; set TMPDIR to a local disk with more room",
                       (int)(strrchr(scratch, '/') - scratch), scratch,
                       is_in_ram(scratch) ? "is in RAM" : "is nearly full");
}

char *new_trial_folder(struct sandbox *sandbox) {
    sandbox->reserve = choose_reserve();
    char *folder = format_text("%s/%u", scratch, ++sandbox->trials);
    if (mkdir(folder, 0700) != 0) fail(1, "cannot make %s: %s", folder, strerror(errno));
    return folder;
}

static void set_path(const char *variable, const char *folder, const char *name) {
    char *path = format_text("%s/%s", folder, name);
    setenv(variable, path, 1);
    free(path);
}

/* Without these, libraries wait for a server, or fail, before they look in their caches. */
static void work_offline(void) {
    for (const char *const *name = TEXTS("HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE", "TRANSFORMERS_OFFLINE"); *name;
         name++)
        setenv(*name, "1", 1);
    for (const char *const *name = TEXTS("GLOO_SOCKET_IFNAME", "TP_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"); *name; name++)
        if (getenv(*name)) setenv(*name, "lo", 1);
}

/* The job's own files are those that are newer than its start. Files are stamped by a coarse clock, so first wait until
 * that has ticked past any that were made just now. */
static void tell_own_files_apart(const struct guard *guard) {
    struct timespec start, now;
    clock_gettime(CLOCK_REALTIME, &start);
    while (clock_gettime(CLOCK_REALTIME_COARSE, &now) == 0 && now.tv_sec == start.tv_sec &&
           now.tv_nsec <= start.tv_nsec)
        sleep_ms(1);
    char *text = format_text("%lld\n%s\n", now.tv_sec * 1000000000LL + now.tv_nsec, scratch);
    FOR_EACH (path, guard->writable) append_text(&text, "%s\n", *path);
    setenv(LAZY_VARIABLE, text, 1);
    free(text);
}

void point_environment_at(const struct sandbox *sandbox, const char *trial_folder) {
    tell_own_files_apart(&sandbox->guard);
    setenv("TMPDIR", trial_folder, 1);
    set_path("VRAMTRACE_DIR", trial_folder, "traces");
    /* In place of the user's, and for later trials to share. */
    set_path("TRITON_CACHE_DIR", scratch, "triton");
    set_path("TORCHINDUCTOR_CACHE_DIR", scratch, "torchinductor_fit");
    setenv("WANDB_MODE", "disabled", 1);
    if (!sandbox->guard.allows_network) work_offline();
}
