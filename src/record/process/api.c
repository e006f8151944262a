/* The calls of include/vramtrace.h. */
#define VRAMTRACE_BUILDING_RECORDER
#include "vramtrace.h"

#include "base/harmless.h"
#include "record/census/census.h"
#include "record/core/loader.h"
#include "record/core/recorder.h"
#include "record/core/start.h"
#include "record/core/watcher.h"
#include "record/cuda/card.h"
#include "record/cuda/driver.h"
#include "record/cuda/pools.h"
#include "record/stacks/stacks.h"

#include <errno.h>
#include <string.h>

enum { MAX_LABEL_DEPTH = 8, LONGEST_LABEL = 1024 };

/* Deeper labels keep the eighth one's name. */
static _Thread_local struct {
    unsigned depth;
    uint32_t outer[MAX_LABEL_DEPTH];
} labels;

static bool record_mark(enum record_type type) {
    if (!start_recording() || !trace_lock()) return false;
    trace_append(type, NULL, 0);
    trace_unlock();
    return true;
}

void vramtrace_step(void) {
    int saved_errno = errno;
    record_mark(RECORD_STEP);
    job_has_moved_on = true;
    errno = saved_errno;
}

/* Not in the header: the Python module says which words of the label the job's source spells out. */
EXPORT void vramtrace_label_spelled(const char *label, const char *spelled);
void vramtrace_label_spelled(const char *label, const char *spelled) {
    if (labels.depth++ >= MAX_LABEL_DEPTH) return;
    int saved_errno = errno;
    labels.outer[labels.depth - 1] = this_thread.label;
    char kept[LONGEST_LABEL];
    keep_harmless_text(kept, sizeof kept, label ? label : "", spelled);
    if (strstr(kept, SECRET_MASK) && is_constant(label)) keep_harmless_text(kept, sizeof kept, label, label);
    if (start_recording() && trace_lock()) {
        this_thread.label = trace_string(kept);
        trace_unlock();
    }
    errno = saved_errno;
}

void vramtrace_label_begin(const char *label) { vramtrace_label_spelled(label, ""); }

void vramtrace_label_end(void) {
    if (labels.depth && --labels.depth < MAX_LABEL_DEPTH) this_thread.label = labels.outer[labels.depth];
}

void vramtrace_report(void) {
    int saved_errno = errno;
    if (is_recording()) {
        record_pools();
        record_card(current_device());
        if (record_mark(RECORD_REPORT)) {
            request_census();
            alert_report_request();
        }
    }
    errno = saved_errno;
}

/* Not in the header: it is for the probe of `vramtrace fit`. */
EXPORT void vramtrace_note(const char *text, uint64_t value);
void vramtrace_note(const char *text, uint64_t value) {
    if (!is_recording()) return;
    int saved_errno = errno;
    bool by_torch;
    uint32_t stack = capture_call_stack(NULL, &by_torch);
    RECORD(RECORD_NOTE, note, trace_string(text), value, stack);
    errno = saved_errno;
}

/* Not in the header: the simulator calls it when a context has grown, which no allocation shows. */
EXPORT void vramtrace_look_at_card(void);
void vramtrace_look_at_card(void) {
    int saved_errno = errno;
    if (is_recording()) record_card(current_device());
    errno = saved_errno;
}

/* Not in the header: the Python module calls these. */
EXPORT void vramtrace_census(void);
void vramtrace_census(void) {
    request_census();
    await_census();
}

EXPORT const char *vramtrace_trace_path(void);
const char *vramtrace_trace_path(void) { return own_trace_path(); }
