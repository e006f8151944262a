#include "record/core/watcher.h"

#include "base/size.h"
#include "base/system.h"
#include "record/core/events.h"
#include "record/core/helpers.h"
#include "record/core/recorder.h"
#include "record/core/settings.h"
#include "trace/header.h"

#include <stdio.h>
#include <string.h>

enum { EXIT_WAIT_MS = 10000, NEIGHBOURS_WAIT_MS = 500, POLL_MS = 10, MAX_PLAIN_NOTICES = 3, MOST_STARTS = 16 };

static struct {
    atomic_bool is_starting, is_wanted, has_had_time;
    _Atomic pid_t pid; /* negative if the program could not be started */
    atomic_uint starts, alerts, plain_notices;
    _Atomic uint64_t unannounced_size; /* plus one */
} watcher;

/* Starts it, also if an earlier one has been killed. False if there is no program to write reports. */
static bool start_watcher(void) {
    watcher.is_wanted = true;
    if (!own_trace_path() || watcher.pid < 0 || atomic_exchange(&watcher.is_starting, true)) return watcher.pid >= 0;
    if (has_helper_ended(watcher.pid) && watcher.starts++ < MOST_STARTS)
        watcher.pid = start_helper("watch", own_trace_path());
    watcher.is_starting = false;
    return watcher.pid >= 0;
}

static bool alert(void) {
    uint32_t count = ++watcher.alerts;
    if (own_trace_path()) TRACE_HEADER_SET(own_trace_path(), alerts, count);
    return start_watcher();
}

static void announce_plainly(uint64_t size, const char *detail) {
    warn("an allocation of %s failed%s. The vramtrace program is not beside the library, so for the report run: "
         "vramtrace report '%s'",
         SIZE(size), detail, own_trace_path());
}

void alert_failure(const struct failure_record *failure) {
    if (alert()) return;
    bool capped = watcher.plain_notices++ >= MAX_PLAIN_NOTICES;
    watcher.unannounced_size = capped ? failure->size + 1 : 0;
    char detail[64] = " in pinned host memory";
    if (!(failure->flags & MEMORY_ON_HOST)) snprintf(detail, sizeof detail, " on GPU %d", (int)failure->device - 1);
    if (!capped) announce_plainly(failure->size, detail);
}

void let_watcher_read_neighbours(void) {
    struct trace_header header;
    if (watcher.pid <= 0 || atomic_exchange(&watcher.has_had_time, true)) return;
    for (uint64_t until = steady_clock_ms() + NEIGHBOURS_WAIT_MS; steady_clock_ms() < until; sleep_ms(1))
        if (!trace_header_read(own_trace_path(), &header) || header.has_read_neighbours) return;
}

void alert_report_request(void) {
    if (!alert()) warn("the vramtrace program is not beside the library. Run: vramtrace report '%s'", own_trace_path());
}

void watch_ending(void) {
    watcher.is_wanted = true;
    if (!is_supervising(settings()->supervisor)) start_watcher();
}

void await_watcher(int exit_status) {
    if (exit_status && watcher.unannounced_size) announce_plainly(watcher.unannounced_size - 1, ", and the job ended");
    struct trace_header header;
    if (exit_status && watcher.is_wanted && trace_header_read(own_trace_path(), &header) && !header.watcher_done)
        watch_ending();
    for (int waited = 0; waited < EXIT_WAIT_MS && watcher.pid > 0; waited += POLL_MS) {
        if (!trace_header_read(own_trace_path(), &header) || header.watcher_done || has_helper_ended(watcher.pid))
            return;
        sleep_ms(POLL_MS);
    }
}

static void watcher_forget(void) { memset(&watcher, 0, sizeof watcher); }
ON(trace_dropped, watcher_forget);
