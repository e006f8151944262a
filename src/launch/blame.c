#include "launch/blame.h"

#include "base/memory.h"
#include "base/text.h"
#include "sim/common/state.h"

#include <fcntl.h>
#include <unistd.h>

/* Leaves `out` as it is if that fails. */
static void read_part(const struct sim_run *run, const char *name, size_t offset, void *out, size_t bytes) {
    char *path = format_text("%s/%s", run->folder, name);
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    free(path);
    if (file < 0) return;
    (void)!pread(file, out, bytes, (off_t)offset);
    close(file);
}

#define READ_STATE(run, member, out) \
    read_part(run, SIM_STATE_FILE, offsetof(struct sim_state, member), out, sizeof((struct sim_state *)0)->member)

static char *find_blame(const struct sim_run *run) {
    enum sim_limit limit = LIMIT_NONE;
    int injected_failures = 0;
    char call[sizeof((struct sim_state *)0)->missing_call + 1] = "", verdict[1024] = "";
    READ_STATE(run, limit, &limit);
    READ_STATE(run, missing_call, call);
    READ_STATE(run, settings.failure_count, &injected_failures);

    /* What values_blame.py made of a PyTorch job's error: its kind, the line that failed, and the one that it rests on.
     */
    read_part(run, "verdict", 0, verdict, sizeof verdict - 1);
    char *source = verdict;
    const char *kind = strsep(&source, "\n"), *line = strsep(&source, "\n");

    if (strcmp(kind, "own") == 0) return NULL;
    if (source)
        return format_text("the simulated GPU computes no floats, and the failure at %s depends on a value that it "
                           "made up at %s",
                           line, source);
    if (limit == LIMIT_MISSING_CALL)
        return format_text("the simulated GPU lacks %s, which %s called before it failed", call, line ?: "the job");
    if (strcmp(kind, "other") == 0) return NULL;
    if (limit == LIMIT_XLA)
        return format_text(
            "the simulated GPU cannot run JAX, which needs a real card to compile, and takes the CPU here");
    if (limit == LIMIT_STATIC_RUNTIME)
        return format_text("the simulated GPU cannot run %s: its CUDA runtime is linked statically, as in CuPy and by "
                           "nvcc's default, and needs a real driver",
                           line ?: "this");
    if (strcmp(kind, "library") == 0 && line && !injected_failures)
        return format_text("the simulated GPU may not cover the call that a CUDA library refused at %s", line);
    return NULL;
}

const char *explain_by_simulator(const struct sim_run *run) {
    static ARRAY(char *) clauses;
    char *clause = find_blame(run);
    if (!clause) return NULL;
    PUSH(clauses, printable(clause));
    free(clause);
    return clauses.items[clauses.count - 1];
}
