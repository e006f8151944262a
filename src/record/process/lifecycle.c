/* The process's start and end. */
#include "base/system.h"
#include "record/census/census.h"
#include "record/core/loader.h"
#include "record/core/recorder.h"
#include "record/core/start.h"
#include "record/core/watcher.h"
#include "record/cuda/deep_binding.h"
#include "record/process/attach.h"
#include "record/process/waits.h"
#include "record/python/exception.h"
#include "trace/header.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

static void note_exit(enum trace_ending how, int status) {
    if (!own_trace_path()) return;
    struct trace_end end = {how, (uint32_t)status & 0xff, wall_clock_ms()};
    if (end.code) record_handled_exception();
    await_census();
    flush_trace();
    recorder_state = RECORDER_OFF; /* a trace with an end may be added to from outside */
    TRACE_HEADER_SET(own_trace_path(), end, end);
    await_watcher((int)end.code);
}

/* Nothing is torn down: other threads and later destructors may still free memory. */
static void at_exit(int status, void *unused) {
    (void)unused;
    if (recorder_state == RECORDER_IDLE) warn_of_deep_binding();
    note_exit(ENDING_EXIT, status);
}

/* Found early: it is called from signal handlers and vfork children, where the loader must not run. */
static void *_Atomic next_exit;

__attribute__((constructor)) static void at_start(void) {
    int saved_errno = errno;
    if (is_loaded_late()) recorder_state = RECORDER_OFF;
    prepare_process();
    find_next_dlsym();
    find_next_once(&next_exit, "_exit");
    find_real_waits();
    on_exit(at_exit, NULL);
    announce_attachment();
    errno = saved_errno;
}

EXPORT void _exit(int status) {
    note_exit(ENDING_QUICK_EXIT, status);
    void (*next)(int) = find_next_once(&next_exit, "_exit");
    next(status);
    __builtin_unreachable();
}

EXPORT void _Exit(int status) { _exit(status); }

/* AddressSanitizer refuses to start behind any other preloaded library. Ours replaces nothing that it needs. */
EXPORT const char *__asan_default_options(void);
const char *__asan_default_options(void) { return "verify_asan_link_order=0"; }
