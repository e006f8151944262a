#include "record/process/attach.h"

#include "base/system.h"
#include "record/census/census.h"
#include "record/core/events.h"
#include "record/core/helpers.h"
#include "record/core/loader.h"
#include "record/core/recorder.h"
#include "record/core/settings.h"
#include "record/core/start.h"
#include "record/cuda/card.h"
#include "record/cuda/driver.h"
#include "record/hooks/patching.h"
#include "record/python/stack.h"
#include "record/torch/baseline.h"
#include "record/torch/description.h"
#include "trace/attachment.h"
#include "trace/header.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { POLL_MS = 20, BASELINE_WAIT_MS = 10000 };

EXPORT struct attachment vramtrace_attachment = {.version = ATTACHMENT_VERSION};

void announce_attachment(void) {
    vramtrace_attachment.state = is_loaded_late() ? ATTACHMENT_IDLE : ATTACHMENT_PRELOADED;
}
ON(fork, announce_attachment);

static void record_cards_in_use(void) {
    unsigned flags;
    int active;
    for (int device = 0; device < TRACE_MAX_DEVICES && ASK_DRIVER(cuDevicePrimaryCtxGetState, device, &flags, &active);
         device++) {
        if (!active || !record_device(device)) continue;
        RECORD(RECORD_CONTEXT, context, .device = (uint64_t)device);
        record_card(device);
    }
}

static atomic_bool has_baseline;

static void *take_baseline(void *unused) {
    record_baseline(unused);
    has_baseline = true;
    return NULL;
}

static void record_until_told(const struct attach_request *request) {
    uint64_t deadline = request->duration_ms ? wall_clock_ms() + request->duration_ms : UINT64_MAX;
    struct trace_header header;
    while (is_recording() && wall_clock_ms() < deadline && trace_header_read(vramtrace_attachment.path, &header) &&
           !header.detach_asked) {
        sleep_ms(POLL_MS);
        patch_new_libraries();
    }
    record_cards_in_use();
}

static void answer(int error, enum attachment_state state) {
    vramtrace_attachment.error = error;
    vramtrace_attachment.state = state;
    __atomic_store_n(&vramtrace_attachment.answered, vramtrace_attachment.request.launch, __ATOMIC_RELEASE);
}

static void *keep_recording(void *unused) {
    (void)unused;
    pthread_setname_np(pthread_self(), "vramtrace");
    struct attach_request request = vramtrace_attachment.request;
    patch_libraries();
    int error = start_attached_trace(&request);
    if (error) {
        answer(error, ATTACHMENT_IDLE);
        return NULL;
    }
    snprintf(vramtrace_attachment.path, PATH_MAX, "%s", own_trace_path());
    describe_python();
    describe_torch();
    record_cards_in_use();
    if (start_thread(take_baseline)) RECORD(RECORD_BASELINE_END, baseline_end, .failed = true);
    answer(0, ATTACHMENT_RECORDING);

    record_until_told(&request);
    request_census();
    await_census();
    stop_recording();
    /* Become idle before writing the end, so that whoever sees the end can attach again at once. */
    char path[PATH_MAX];
    memcpy(path, vramtrace_attachment.path, PATH_MAX);
    vramtrace_attachment.state = ATTACHMENT_IDLE;
    struct trace_header header;
    struct trace_end end = {ENDING_DETACHED, 0, wall_clock_ms()};
    if (trace_header_read(path, &header) && header.end.how == ENDING_UNKNOWN) TRACE_HEADER_SET(path, end, end);
    return NULL;
}

/* Runs on a thread of the job's, which is waiting to go on. */
EXPORT void vramtrace_attach(void);
void vramtrace_attach(void) {
    int saved_errno = errno;
    uint32_t idle = ATTACHMENT_IDLE;
    if (atomic_compare_exchange_strong(&vramtrace_attachment.state, &idle, ATTACHMENT_STARTING)) {
        int error = start_thread(keep_recording);
        if (error) answer(error, ATTACHMENT_IDLE);
    }
    errno = saved_errno;
}

/* For the Python module: the process attaches to itself. Call it without the GIL. Returns an errno, or zero. */
EXPORT int vramtrace_start(const char *folder);
int vramtrace_start(const char *folder) {
    if (vramtrace_attachment.state != ATTACHMENT_IDLE) return 0;
    struct attach_request *request = &vramtrace_attachment.request;
    *request = (struct attach_request){.launch = settings()->launch.id,
                                       .pid = (uint64_t)getpid(),
                                       .pid_space = pid_space(),
                                       .start_ticks = process_start_ticks(getpid())};
    if (snprintf(request->folder, PATH_MAX, "%s", folder ? folder : settings()->folder) >= PATH_MAX)
        return ENAMETOOLONG;
    vramtrace_attachment.answered = 0;
    has_baseline = false;
    vramtrace_attach();
    while (!__atomic_load_n(&vramtrace_attachment.answered, __ATOMIC_ACQUIRE)) sleep_ms(1);
    for (int waited = 0; !vramtrace_attachment.error && !has_baseline && waited < BASELINE_WAIT_MS; waited++)
        sleep_ms(1);
    return vramtrace_attachment.error;
}
