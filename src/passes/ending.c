#include "passes/ending.h"

#include "base/text.h"
#include "passes/error_codes.h"
#include "passes/exceptions.h"
#include "sites/frames.h"

#include <signal.h>

enum {
    /* A job that ends this long after an error that it could have handled did not end on it. */
    ERROR_MEMORY_MS = 60000,
    CLEAN_UP_MS = 4000,
    /* Clean-up on a full card soon fails too. A failure after more allocations than this is a new one. */
    MOST_BEFORE_ANOTHER = 4,
};

static bool only_asks_for_a_gpu(const struct process *process, const struct incident *error) {
    const char *const *questions =
        TEXTS("is_available", "device_count", "GetDeviceCount", "DeviceGetCount", "list_physical_devices");
    struct frames frames = merged_frames(&process->places, error->stack);
    bool asks = contains_any(error->call, questions), insists = false;
    FOR_EACH (frame, frames.list) {
        const char *function = frame->at.function ? frame->at.function : "";
        asks |= contains_any(function, questions);
        insists |= contains_any(function, TEXTS("_lazy_init", "ensure_non_zero"));
    }
    free(frames.list.items);
    return asks && !insists;
}

/* Asking whether there is a GPU fails where there is none, and the job goes on. */
static void excuse_probes(struct process *process) {
    FOR_EACH (error, process->incidents)
        if (error->is_error && !error->was_overcome && !is_sticky(error->call, error->code))
            error->was_overcome = only_asks_for_a_gpu(process, error);
}

bool was_stopped_from_outside(const struct process *process) {
    const struct trace_end *end = &process->header.end;
    if (end->how == ENDING_OOM_KILLER) return true;
    return end->how == ENDING_SIGNAL &&
           (end->code == SIGKILL || end->code == SIGTERM || end->code == SIGINT || end->code == SIGHUP);
}

static bool ends_within(const struct process *process, const struct incident *incident, uint64_t milliseconds) {
    uint64_t end = process->header.end.time ? process->header.end.time : process->last_time;
    return !process->is_alive && !was_stopped_from_outside(process) && end <= incident->time + milliseconds;
}

static bool is_recent(const struct process *process, const struct incident *incident) {
    return ends_within(process, incident, ERROR_MEMORY_MS);
}

/* With no exception to go by: a job that dies of a failure does little more, and does not take long over it. */
static void judge_by_activity(struct process *process) {
    if (process->is_alive || is_snapshot(process)) return;
    FOR_EACH (incident, process->incidents) {
        bool has_gone_on = incident->later_allocations && !ends_within(process, incident, CLEAN_UP_MS);
        bool was_side_issue =
            incident->was_outlived && !is_main_thread(process, incident->thread) && !is_recent(process, incident);
        incident->was_overcome |= !incident->is_error && (has_gone_on || was_side_issue);
    }
}

void judge_ending(struct process *process) {
    excuse_probes(process);
    if (!judge_by_exception(process)) judge_by_activity(process);
}

static bool can_be_blamed(const struct process *process, const struct incident *error) {
    if (is_sticky(error->call, error->code)) return true;
    return !error->is_nested && !ended_well(process) && is_recent(process, error);
}

struct ending_incidents find_ending_incidents(const struct process *process) {
    const struct incident *failure = NULL, *first_error = NULL, *last_error = NULL, *sticky = NULL;
    FOR_EACH (incident, process->incidents) {
        if (incident->was_overcome) continue;
        if (!incident->is_error) {
            if (is_unconfirmed(incident) && (failure || !is_recent(process, incident))) continue;
            /* Blame the latest failure, since a search for a batch size ends on its smallest. But pass over one that
             * came while cleaning up. */
            if (!sticky &&
                (!failure || !failure->later_allocations || failure->later_allocations > MOST_BEFORE_ANOTHER ||
                 incident->size >= failure->size || is_same_place(&process->catalog, failure->stack, incident->stack)))
                failure = incident;
            continue;
        }
        if (!first_error) first_error = incident;
        if (can_be_blamed(process, incident)) last_error = incident;
        if (!sticky && is_sticky(incident->call, incident->code)) sticky = incident;
    }
    FOR_EACH (incident, process->incidents)
        if (incident->was_raised) failure = incident;
    /* An error straight after a failure is its echo, as when cuBLAS cannot allocate its handle. */
    if (failure && (!last_error || !failure->later_allocations || failure->was_raised)) {
        bool has_echo = last_error && last_error->position > failure->position;
        return (struct ending_incidents){failure, has_echo ? last_error : failure};
    }
    if (!last_error) return (struct ending_incidents){0};
    return (struct ending_incidents){sticky ? sticky : first_error, last_error};
}
