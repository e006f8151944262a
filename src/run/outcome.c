#include "run/outcome.h"

#include <signal.h>

/* How the command ended says nothing of a daemon that it left behind. */
static bool ended_with_launch(const struct process *process) {
    enum { STRAGGLER_MS = 1000 };
    const struct trace_header *header = &process->header;
    return header->launch_end.how != ENDING_UNKNOWN &&
           MAXIMUM(header->end.time, process->last_time) <= header->launch_end.time + STRAGGLER_MS;
}

static bool launch_ended_well(const struct process *process) {
    return ended_with_launch(process) && is_good_end(process->header.launch_end);
}

static bool launch_ended_badly(const struct process *process) {
    return ended_with_launch(process) && !is_good_end(process->header.launch_end);
}

/* Whoever took a snapshot around a failure wants to know about it, whether or not the job went on. */
static const struct incident *failure_in_snapshot(const struct process *process) {
    const struct incident *last = find_ending_incidents(process).cause;
    if (last) return last;
    FOR_EACH (incident, process->incidents)
        if (reached_the_job(process, incident)) last = incident;
    return last;
}

const struct incident *fatal_incident(const struct process *process) {
    if (is_snapshot(process)) return failure_in_snapshot(process);
    /* A worker may hand its failure to its parent and exit well. A job that ends well may stop a worker at any time. */
    if (ended_well(process) && !launch_ended_badly(process)) return NULL;
    if (was_stopped_from_outside(process) && launch_ended_well(process)) return NULL;
    const struct incident *cause = find_ending_incidents(process).cause;
    /* If the trace is cut and the job lived on long after the incident, it may well have got past that. */
    enum { DYING_MS = 60000 };
    return cause && is_cut(process) && process->header.end.time > cause->time + DYING_MS ? NULL : cause;
}

static uint64_t end_time(const struct process *process) {
    return process->header.end.time ? process->header.end.time : process->is_alive ? UINT64_MAX : process->last_time;
}

struct candidate {
    struct process *process;
    enum outcome outcome;
    int weight; /* how surely the job's end is its doing */
    uint64_t time;
};

static struct candidate consider(struct process *process) {
    const struct incident *incident = fatal_incident(process);
    const struct trace_end *end = &process->header.end;
    if (incident) {
        /* Ranks that the launcher stopped never outrank the one that failed. */
        int weight =
            was_stopped_from_outside(process) || ended_well(process) || process->is_alive || incident->was_overcome ? 3
                                                                                                                    : 5;
        return (struct candidate){process, incident->is_error ? OUTCOME_ERROR : OUTCOME_FAILURE, weight,
                                  incident->time};
    }
    /* An engine's parent process ends on an exception that says only that the engine failed, so the engine's own
     * refusal outweighs it. */
    const char *exception = uncaught_exception(&process->catalog);
    if (exception && framework_that_refuses(exception) && !ended_well(process) && !launch_ended_well(process))
        return (struct candidate){process, OUTCOME_UNEXPLAINED, 5, process->last_time};
    if (is_cut(process)) {
        bool may_have_failed = !process->is_alive && !ended_well(process) && !launch_ended_well(process);
        int weight = !may_have_failed ? 1 : was_stopped_from_outside(process) ? 2 : 4;
        return (struct candidate){process, OUTCOME_CUT, weight, end_time(process)};
    }
    if (process->is_alive || launch_ended_well(process) || is_snapshot(process)) return (struct candidate){0};
    if (end->how == ENDING_SIGNAL || end->how == ENDING_OOM_KILLER) {
        bool by_launcher =
            end->how == ENDING_SIGNAL && (end->code == SIGTERM || end->code == SIGINT || end->code == SIGHUP);
        return (struct candidate){process, OUTCOME_KILLED,
                                  by_launcher                         ? 2
                                  : was_stopped_from_outside(process) ? 3
                                                                      : 4,
                                  end->time};
    }
    if (ended_well(process) && !launch_ended_badly(process)) return (struct candidate){0};
    bool exited_badly = !ended_well(process) && end->how != ENDING_UNKNOWN;
    return (struct candidate){process, OUTCOME_UNEXPLAINED, exited_badly ? 4 : 1, end_time(process)};
}

/* An NCCL error is often one rank's view of another's death, which then came first. */
static bool is_echo_of(const struct candidate *error, const struct candidate *other) {
    const struct incident *incident = fatal_incident(error->process);
    return error->outcome == OUTCOME_ERROR && strncmp(incident->call, "nccl", 4) == 0 && other->time <= error->time;
}

static bool outranks(const struct candidate *a, const struct candidate *b) {
    if (!b->process) return true;
    /* A launch can run one job after another, and then the report is about the last one's end. */
    if (a->process->header.start_time > end_time(b->process) && a->weight >= b->weight) return true;
    if (b->process->header.start_time > end_time(a->process) && b->weight >= a->weight) return false;
    if (is_echo_of(b, a) != is_echo_of(a, b)) return is_echo_of(b, a);
    /* Ranks that lose a peer exit with errors of their own, which are no more than unexplained. */
    if (a->outcome >= OUTCOME_UNEXPLAINED && b->weight >= 3 && b->time < a->time) return false;
    if (b->outcome >= OUTCOME_UNEXPLAINED && a->weight >= 3 && a->time < b->time) return true;
    return a->weight != b->weight ? a->weight > b->weight : a->time < b->time;
}

static struct device *fullest_device(const struct process *process) {
    struct device *fullest = NULL;
    FOR_EACH_DEVICE (device, process)
        if (!fullest || device->peak_in_use > fullest->peak_in_use) fullest = device;
    return fullest;
}

static uint64_t highest_peak(const struct process *process) {
    const struct device *device = fullest_device(process);
    return device ? device->peak_in_use : 0;
}

static void turn_to(struct run *run, struct process *process, const struct incident *incident) {
    run->subject = process;
    run->incident = run->last_incident = incident;
    struct device *device = incident && incident->device >= 0 ? process->devices[incident->device] : NULL;
    run->device = device && device->is_used ? device : fullest_device(process);
}

struct process *fullest_process(const struct run *run) {
    struct process *fullest = run->processes.items[0];
    FOR_EACH (process, run->processes)
        if (highest_peak(*process) > highest_peak(fullest)) fullest = *process;
    return fullest;
}

/* The first to catch one is the subject, as other ranks may only have followed it. */
static void turn_to_caught_failure(struct run *run) {
    struct process *catcher = NULL;
    FOR_EACH (process, run->processes) {
        const struct incident *caught = find_caught_failure(*process);
        if (!caught || (run->caught && run->caught->time <= caught->time)) continue;
        run->caught = caught;
        catcher = *process;
    }
    if (!catcher) return;
    turn_to(run, catcher, run->caught);
    run->is_survived = run->options->shows_caught;
    if (run->is_survived)
        run->outcome = OUTCOME_FAILURE;
    else
        run->incident = run->last_incident = NULL;
}

void find_outcome(struct run *run) {
    struct candidate best = {0};
    FOR_EACH (process, run->processes) {
        struct candidate candidate = consider(*process);
        if (candidate.process && outranks(&candidate, &best)) best = candidate;
    }
    run->outcome = best.outcome;
    turn_to(run, best.process ? best.process : fullest_process(run),
            best.process ? fatal_incident(best.process) : NULL);
    run->is_survived = run->incident && run->incident->was_overcome;
    if (run->incident && !run->is_survived) run->last_incident = find_ending_incidents(run->subject).last;
    /* The end of a trial that is stopped may have no witness. */
    bool was_only_stopped = run->outcome == OUTCOME_KILLED
                                ? was_stopped_from_outside(run->subject)
                                : run->outcome == OUTCOME_UNEXPLAINED && run->subject->header.end.how == ENDING_UNKNOWN;
    if (run->outcome == OUTCOME_HEALTHY || (was_only_stopped && run->options->shows_caught))
        turn_to_caught_failure(run);
}

bool turn_to_alert(struct run *run, struct process *process, uint64_t after) {
    const struct incident *latest = NULL;
    FOR_EACH (incident, process->incidents)
        if (incident->position > after && !is_summed_up(process, incident->position) &&
            reached_the_job(process, incident))
            latest = incident;
    uint64_t request = process->report_requests.count ? LAST(process->report_requests) : 0;
    run->is_requested = request > after && (!latest || request > latest->position);
    if (run->is_requested) latest = NULL;
    turn_to(run, process, latest);
    run->caught = NULL;
    run->outcome = latest ? OUTCOME_FAILURE : OUTCOME_HEALTHY;
    run->is_survived = latest && (latest->was_overcome || ended_well(process));
    return latest || run->is_requested;
}
