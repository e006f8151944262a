#include "record/cuda/failures.h"

#include "base/hash.h"
#include "base/system.h"
#include "record/core/events.h"
#include "record/core/watcher.h"
#include "record/cuda/card.h"
#include "record/cuda/driver.h"
#include "record/cuda/pools.h"
#include "record/python/torch_library.h"
#include "record/stacks/stacks.h"

/* A loop that spins on a failing call must not spend its time in NVML. */
static bool may_sample_card(void) {
    enum { ALWAYS_SAMPLED = 256, THEN_EVERY_MS = 50 };
    static _Atomic uint64_t count, last_time;
    uint64_t now = wall_clock_ms();
    if (count++ >= ALWAYS_SAMPLED && now - last_time < THEN_EVERY_MS) return false;
    last_time = now;
    return true;
}

void record_failure(struct failure_record failure, const char *call_name, const void *caller) {
    int device = (int)failure.device - 1;
    if (!record_device(device)) return;
    bool by_torch;
    failure.stack = capture_call_stack(caller, &by_torch);
    if (by_torch) failure.flags |= MEMORY_BY_TORCH;
    record_pools();
    if (failure.flags & MEMORY_FROM_BLOCKS || may_sample_card()) record_card(device);
    if (!trace_lock()) return;
    failure.call = trace_string(call_name);
    trace_append(RECORD_FAILURE, &failure, sizeof failure);
    trace_unlock();

    if (failure.flags & MEMORY_UNCONFIRMED) {
        if (!(failure.flags & MEMORY_ON_HOST)) watch_ending();
        return;
    }
    bool torch_will_retry = by_torch && failure.size && !(failure.flags & MEMORY_FROM_BLOCKS);
    if (torch_will_retry && !(failure.flags & MEMORY_ON_HOST)) note_refused_segment(failure.size);
    if (failure.flags & MEMORY_FROM_BLOCKS || !(failure.flags & (MEMORY_BY_TORCH | MEMORY_ON_HOST))) ANNOUNCE(failure);
    if (torch_will_retry && torch_reports_failures()) return;
    alert_failure(&failure);
    if (has_met_neighbours()) let_watcher_read_neighbours();
}

void record_call_failure(struct call *call, int device, uint64_t size, uint64_t flags) {
    if (call->status != CUDA_ERROR_OUT_OF_MEMORY || !claim(call)) return;
    /* A context that does not fit is named as such, not as the call that happened to need one. */
    const struct call *named = size ? as_called(call) : call;
    struct failure_record failure = {.device = device + 1, .size = size, .flags = flags};
    record_failure(failure, named->hook->symbol, as_called(call)->caller);
}

/* The job asks for the text of "out of memory". That may repeat a failure that we recorded, or be the only sign of one
 * in a call with no hook. The analyser tells which. */
static void record_question(struct call *call) {
    if (ARGUMENT(int, 0) != CUDA_ERROR_OUT_OF_MEMORY || !is_recording() || !claim(call)) return;
    struct failure_record failure = {.device = current_device() + 1, .flags = MEMORY_UNCONFIRMED};
    record_failure(failure, as_called(call)->hook->symbol, as_called(call)->caller);
}

void on_error_text(struct call *call) {
    forward(call);
    call->status = CUDA_SUCCESS; /* a code that has no text is no error of the job's */
    record_question(call);
}

void on_runtime_error_text(struct call *call) { on_error_text(call); }

/* Answers that healthy jobs get all the time. */
static bool is_routine(const struct call *call) {
    enum { OLD_UNLOADING = 29, OLD_NOT_READY = 34, OLD_PEER_ENABLED = 50, OLD_REGISTERED = 61 }; /* before CUDA 10.1 */
    int code = call->status;
    if (call->hook->library == RUNTIME && (code == OLD_UNLOADING || code == OLD_PEER_ENABLED || code == OLD_REGISTERED))
        return true;
    if (call->hook->library == RUNTIME && code == OLD_NOT_READY) return strstr(call->hook->symbol, "Query");
    switch (call->hook->library) {
    case DRIVER:
    case RUNTIME:
        return code == CUDA_ERROR_NOT_READY || code == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED ||
               code == CUDA_ERROR_DEINITIALIZED || code == CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED ||
               code == CUDA_ERROR_NOT_FOUND || call->hook->handler == on_get_proc_address ||
               call->hook->handler == on_get_entry_point;
    case NCCL: return code == ncclInProgress;
    default: return false;
    }
}

static uint64_t count_occurrence(const struct call *call) {
    enum { SLOTS = 64 };
    static struct { _Atomic uint64_t key, count; } seen[SLOTS];
    uint64_t key = hash_mix((uintptr_t)call->hook, (uint32_t)call->status) | 1;
    for (uint64_t i = 0; i < SLOTS; i++) {
        uint64_t found = 0, slot = (key / 2 + i) % SLOTS;
        if (atomic_compare_exchange_strong(&seen[slot].key, &found, key) || found == key) return ++seen[slot].count;
    }
    return 0;
}

void record_error(struct call *call) {
    if (call->hook->library <= RUNTIME && call->status == CUDA_ERROR_OUT_OF_MEMORY) {
        record_call_failure(call, current_device(), 0, 0);
        return;
    }
    /* Inside a runtime call, the driver's error is either a probe or about to be returned again. */
    if (as_called(call) != call) return;

    bool routine = is_routine(call);
    uint64_t count = routine ? count_occurrence(call) : 1;
    if (routine && (!is_recording() || !count || count & (count - 1))) return;
    int device = call->status == CUDA_ERROR_DEINITIALIZED ? NO_DEVICE : current_device();
    if (!record_device(device)) return;
    uint32_t stack = capture_call_stack(call->caller, &(bool){0});
    /* A library's error may be all that shows of a full card. */
    if (!routine && !call->outer && may_sample_card()) {
        record_pools();
        record_card(device);
    }
    RECORD(RECORD_ERROR, error, .device = device + 1, .call = trace_string(call->hook->symbol),
           .code = (uint32_t)call->status, .stack = stack, .count = count, .routine = routine,
           .nested = call->outer != NULL);
    if (!routine && !call->outer) watch_ending();
}
