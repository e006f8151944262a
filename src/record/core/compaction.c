/* Starts the process that keeps a long trace small, so that none of that work is done inside the job. */
#include "base/system.h"
#include "record/core/helpers.h"
#include "record/core/settings.h"
#include "record/core/warn.h"
#include "trace/header.h"

#include <errno.h>
#include <unistd.h>

static void offer_spool(struct trace_writer *writer) {
    if (!writer->may_spool || writer->spool) return;
    writer->spool = create_spool();
    uint64_t spool = writer->spool ? (uint64_t)writer->spool->id + 1 : 0;
    TRACE_HEADER_SET(writer->path, spool, spool);
}

static void start_compactor(struct trace_writer *writer, uint64_t max_size) {
    const char *path = writer->path;
    offer_spool(writer);
    uint32_t state = COMPACTOR_RUNNING;
    uint64_t own_pid = (uint64_t)getpid(), own_pid_space = pid_space();
    TRACE_HEADER_SET(path, own_pid, own_pid);
    TRACE_HEADER_SET(path, own_pid_space, own_pid_space);
    TRACE_HEADER_SET(path, max_size, max_size);
    TRACE_HEADER_SET(path, compactor, state);
    uint64_t compactor_pid = 0;
    TRACE_HEADER_SET(path, compactor_pid, compactor_pid);
    pid_t pid = start_helper("keep", path);
    compactor_pid = pid > 0 ? (uint64_t)pid : 0;
    TRACE_HEADER_SET(path, compactor_pid, compactor_pid);
    state = COMPACTOR_DONE;
    if (!compactor_pid) TRACE_HEADER_SET(path, compactor, state);
}

/* A new compactor reclaims every free slot, so the recorder first gives up those that the old one had handed to it. */
static void replace_compactor(struct trace_writer *writer, uint64_t max_size) {
    writer->free_slot = 0;
    if (TRACE_HEADER_SET(writer->path, first_free, writer->free_slot)) start_compactor(writer, max_size);
}

/* A compactor that is only behind will catch up. With none to be had, the limit is kept by ending the trace. */
static int check_growth(struct trace_writer *writer) {
    enum { MOST_REPLACEMENTS = 16 };
    static unsigned replacements;
    struct trace_header header;
    if (pread(writer->fd, &header, sizeof header, 0) != sizeof header) return 0;
    uint64_t max_size = header.max_size ? header.max_size : settings()->max_size;
    if (header.compactor == COMPACTOR_NONE) {
        if (writer->chunks >= startup_chunks(max_size)) start_compactor(writer, max_size);
        return 0;
    }
    if (!has_helper_ended((pid_t)header.compactor_pid)) return 0;
    if (header.compactor_pid && replacements++ < MOST_REPLACEMENTS) {
        replace_compactor(writer, max_size);
        return 0;
    }
    return (writer->slot + 2) * TRACE_SLOT > max_size ? EFBIG : 0;
}

/* The compactor keeps no stderr, which would hold a pipe open for as long as it lives. */
static void pass_on_notice(const struct trace_writer *writer) {
    static pid_t told;
    char notice[sizeof((struct trace_header *)NULL)->notice + 1] = "";
    if (settings()->skips_warning || (told && told == getpid()) ||
        pread(writer->fd, notice, sizeof notice - 1, offsetof(struct trace_header, notice)) <= 0 || !*notice)
        return;
    told = getpid();
    warn("%s. VRAMTRACE_WARN=off silences this.", notice);
}

__attribute__((constructor)) static void watch_growth(void) {
    on_trace_growth = check_growth;
    on_trace_chunk = pass_on_notice;
}
