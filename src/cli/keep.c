/* Started by the recorder once a trace grows long. */
#include "base/system.h"
#include "cli/cli.h"
#include "compact/compactor.h"
#include "launch/background.h"
#include "trace/header.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SHORTEST_REST_MS = 10, LONGEST_REST_MS = 200 };

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif

/* Whether the job will write no more. The file is then shortened, which would kill a job that still had it mapped. So
 * an exit counts only when the kernel reports it: a process that has noted its exit may still have a thread in the
 * middle of a record. */
static bool has_let_go(const struct trace_header *header, int pidfd, int wait_ms) {
    if (header->end.how == ENDING_DETACHED || header->end.how == ENDING_EXEC) return true;
    if (poll(&(struct pollfd){.fd = pidfd, .events = POLLIN}, 1, wait_ms) > 0) return true;
    return kill((pid_t)header->own_pid, 0) != 0 && errno == ESRCH; /* kernels before 5.3 give no pidfd */
}

/* A second compactor would ruin the trace. The recorder clears the pid before it starts one. */
static bool is_the_compactor(const struct trace_header *header) {
    return !header->compactor_pid || header->compactor_pid == (uint64_t)getpid();
}

static int keep_trace(int argc, char **argv) {
    struct trace_header header;
    if (argc != 2 || !trace_header_read(argv[1], &header) || header.compactor != COMPACTOR_RUNNING ||
        !is_the_compactor(&header))
        fail(EXIT_USAGE, "keep is started by the recorder: use vramtrace run --max-size");
    let_go_of_files(KEEPING_NOTHING);
    struct compactor *compactor = begin_compacting(argv[1]);
    if (!compactor) return 1;
    signal(SIGXFSZ, SIG_IGN);

    int pidfd = (int)syscall(SYS_pidfd_open, (pid_t)header.own_pid, 0);
    enum compacting result = header.own_pid_space == pid_space() ? COMPACTING_WORKED : COMPACTING_FAILED;
    for (int rest = 0; result != COMPACTING_FAILED && !has_let_go(last_header(compactor), pidfd, rest);) {
        result = compact_batch(compactor);
        rest = result == COMPACTING_WAITS ? MINIMUM(rest + rest / 2 + SHORTEST_REST_MS, LONGEST_REST_MS) : 0;
    }
    end_compacting(compactor, result != COMPACTING_FAILED);
    return result == COMPACTING_FAILED;
}

const struct command keep_command = {"keep", keep_trace, "TRACE", NULL, ""};
