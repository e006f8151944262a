#include "launch/background.h"

#include "base/system.h"
#include "trace/header.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COMPACTOR_WAIT_MS = 10000, POLL_MS = 10 };

static pid_t janitor;
static uint64_t janitor_start;

static bool is_among(int fd, const int *files) {
    while (*files >= 0 && *files != fd) files++;
    return *files == fd;
}

void let_go_of_files_but(const int *kept) {
    int nothing = open("/dev/null", O_RDWR);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (!is_among(fd, kept)) dup2(nothing, fd);
    DIR *open_files = opendir("/proc/self/fd");
    for (const struct dirent *entry; open_files && (entry = readdir(open_files));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fd != dirfd(open_files) && !is_among(fd, kept)) close(fd);
    }
    if (open_files) closedir(open_files);
    signal(SIGPIPE, SIG_IGN);
}

void let_go_of_files(enum kept_files kept) {
    let_go_of_files_but((const int[]){kept == KEEPING_STDERR ? STDERR_FILENO : -1, -1});
}

static void become_janitor(int kept_file) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    prctl(PR_SET_NAME, "janitor", 0, 0, 0);
    let_go_of_files_but((const int[]){kept_file, -1});
    (void)!chdir("/");
}

pid_t fork_janitor(int kept_file) {
    int news[2];
    if (pipe2(news, O_CLOEXEC) != 0) return -1;
    janitor = -1;
    pid_t go_between = fork();
    if (!go_between) {
        setsid();
        if ((janitor = fork()) != 0) _exit(write(news[1], &janitor, sizeof janitor) < 0);
        become_janitor(kept_file);
        return 0;
    }
    close(news[1]);
    if (go_between > 0 && read(news[0], &janitor, sizeof janitor) != sizeof janitor) janitor = -1;
    if (go_between > 0) waitpid(go_between, NULL, 0);
    close(news[0]);
    janitor_start = process_start_ticks(janitor);
    return janitor;
}

/* Checks the start time first: if somebody else has killed the janitor, its pid may be another process's by now. */
void signal_janitor(int number) {
    if (janitor > 0 && janitor_start && process_start_ticks(janitor) == janitor_start) kill(janitor, number);
}

void await_compactor(const char *trace) {
    struct trace_header header;
    for (int waited = 0; waited < COMPACTOR_WAIT_MS && !is_being_written(trace); waited += POLL_MS) {
        if (!trace_header_read(trace, &header) || header.compactor != COMPACTOR_RUNNING) return;
        if (header.own_pid_space == pid_space() && !process_start_ticks((pid_t)header.compactor_pid)) return;
        sleep_ms(POLL_MS);
    }
}
