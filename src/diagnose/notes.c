/* What the job survived, and what the report could not see. */
#include "base/duration.h"
#include "diagnose/causes/arena.h"
#include "diagnose/platform.h"
#include "diagnose/rule.h"
#include "passes/error_codes.h"
#include "passes/incidents.h"
#include "run/outlines.h"

/* Numba and CuPy free what they can and ask again, and a DataLoader goes on to its next batch. */
static bool is_another_try(const struct process *process, const struct incident *incident,
                           const struct incident *last) {
    return last && !last->is_error && !incident->is_error && incident != last && incident->size == last->size &&
           !incident->was_overcome && incident->later_allocations == last->later_allocations &&
           !(incident->flags & MEMORY_BY_TORCH) &&
           place_of(process, incident->stack)->site == place_of(process, last->stack)->site;
}

static void note_survived_failures(struct report *report, const struct process *process) {
    const struct incident *shown = report->run.incident, *latest = NULL;
    uint64_t tries = 0;
    FOR_EACH (incident, process->incidents)
        if (is_another_try(process, incident, shown))
            tries++;
        else if (!incident->is_error && !is_unconfirmed(incident) && incident != shown &&
                 !(incident->was_retried && incident->flags == MEMORY_BY_TORCH))
            latest = incident;
    uint64_t count = excess(process->failures, tries + (shown && !shown->is_error && !is_unconfirmed(shown)));
    if (latest && count)
        add_note(report, "survived_failures",
                 "%" PRIu64 " %sallocation%s failed without ending the job, the last for %s at %s.", count,
                 shown ? "other " : "", plural(count), latest->size ? SIZE(latest->size) : latest->call,
                 SITE(place_of(process, latest->stack)->site));
    const struct incident *last = process->incidents.count ? &LAST(process->incidents) : NULL;
    if (last && is_unconfirmed(last) && report->run.outcome == OUTCOME_UNEXPLAINED)
        add_note(report, "error_text",
                 "At %s the job asked CUDA for the text of an out-of-memory error, and then went on.",
                 SITE(place_of(process, last->stack)->site));
    if (process->retried_by_torch)
        add_note(report, "retries",
                 "PyTorch had to empty its cache and retry %" PRIu64 " time%s, which is harmless but slow.",
                 process->retried_by_torch, plural(process->retried_by_torch));
}

static void note_harmless_errors(struct report *report, const struct process *process) {
    char *list = NULL;
    FOR_EACH (error, process->errors) {
        bool is_the_end = false;
        FOR_EACH (incident, process->incidents)
            is_the_end |=
                report->run.incident && incident->is_error && !incident->was_overcome && incident->code == error->code;
        bool is_librarys_probe = place_of(process, error->stack)->site->owner;
        if (is_the_end || error->is_routine || is_librarys_probe) continue;
        const char *name = describe_error(error->call, error->code)->name;
        append_text(&list, "%s%s from %s", list ? ", " : "", name ? name : "an error", error->call);
        if (error->count > 1) append_text(&list, " (%" PRIu64 " times)", error->count);
    }
    if (list) add_note(report, "harmless_errors", "The job went on from these errors: %s.", list);
    free(list);
    const struct incident *last = report->run.last_incident;
    if (report->run.outcome == OUTCOME_FAILURE && last->is_error) {
        const char *name = describe_error(last->call, last->code)->name;
        if (!name) name = "an error";
        if (may_mean_no_memory(last->call, last->code))
            add_note(report, "seen_as_error", "The job saw this failure as %s from %s.", name, last->call);
        else /* as likely to come from cleaning up */
            add_note(report, "seen_as_error", "After the failure, the job got %s from %s.", name, last->call);
    }
}

static void note_other_memory(struct report *report, const struct process *process) {
    FOR_EACH_DEVICE (device, process) {
        if (device->peak_managed)
            add_note(report, "managed",
                     "Up to %s of managed memory on GPU %u is charged to no line above, as it may live on the host.",
                     SIZE(device->peak_managed), device->index);
        if (shown_state(device)->asleep)
            add_note(report, "asleep",
                     "%s of tensors on GPU %u were asleep, with their memory given back. They count nowhere above.",
                     SIZE(shown_state(device)->asleep), device->index);
        if (device->peak_borrowed)
            add_note(report, "borrowed",
                     "Up to %s on GPU %u was borrowed from another process, and is charged to that one.",
                     SIZE(device->peak_borrowed), device->index);
    }
    if (process->peak_pinned >= 64 * MIB && report->cause != CAUSE_HOST_MEMORY)
        add_note(report, "pinned", "Up to %s of host RAM was pinned.", SIZE(process->peak_pinned));
}

static void note_blind_spots(struct report *report, const struct process *process) {
    const struct catalog *catalog = &process->catalog;
    const char *stacks = first_property(catalog, PROPERTY_STACKS);
    if (!can_see(catalog, SEES_PYTHON_LINES) && first_property(catalog, PROPERTY_NO_PYTHON_STACKS))
        add_note(report, "unknown_python", "There are no Python lines: vramtrace does not know Python %s.",
                 first_property(catalog, PROPERTY_NO_PYTHON_STACKS));
    if (first_property(catalog, PROPERTY_DEEP_BOUND))
        add_note(report, "deep_bound",
                 "%s was loaded with RTLD_DEEPBIND. Any memory that such a library takes shows as context or "
                 "unattributed.",
                 first_property(catalog, PROPERTY_DEEP_BOUND));
    if (!can_see(catalog, SEES_BLOCKS))
        add_note(report, "segments_only",
                 "PyTorch %s reports no tensors, only the segments that hold them. Each is charged to the line that "
                 "first needed it, so lines, counts and peaks include cached memory. A backward pass is "
                 "charged to the line that began it, operators are not seen, and nothing can be replayed.",
                 first_property(catalog, PROPERTY_TORCH));
    if (stacks && strcmp(stacks, "none") == 0)
        add_note(report, "no_stacks", "Tensors have no lines, as they were recorded with --stacks none.");
    if (report->run.device && report->run.device->card < 0 && can_see(catalog, SEES_CARD) &&
        report->run.outcome == OUTCOME_FAILURE)
        add_note(report, "no_nvml",
                 "NVML did not know this card, so other processes cannot be seen, and the context's size is a guess.");
    if (process->header.is_attached)
        add_note(
            report, "attached",
            "%s Memory taken outside PyTorch before the attach, or since then through driver pointers that a "
            "library keeps on its heap, shows as context or unattributed.",
            process->baseline.state == BASELINE_TAKEN ? "What was allocated before attach has no lines."
            : process->baseline.state == BASELINE_PENDING
                ? "The baseline is pending while the job holds the GIL, so PyTorch's earlier memory is unattributed."
                : "PyTorch gave no snapshot, so its earlier memory is unattributed.");
    if (process->count_mismatches && (!process->header.is_attached || process->baseline.state == BASELINE_TAKEN))
        add_note(report, "totals_differ",
                 "PyTorch's own totals differed from the trace's %" PRIu64
                 " time%s, so some of its memory was not seen.",
                 process->count_mismatches, plural(process->count_mismatches));
    char *ignored = report->run.outcome != OUTCOME_FAILURE && report->run.device
                        ? find_ignored_setting(process, report->run.device)
                        : NULL;
    if (ignored) add_note(report, "ignored_setting", "%s", ignored);
    free(ignored);
    uint64_t overcounted = report->run.device ? shown_state(report->run.device)->overcounted : 0;
    if (overcounted >= NEARLY_FULL)
        add_note(report, "overcounted",
                 "The recorded memory comes to %s more than the card had in use, so some of it is counted twice, "
                 "or was freed unseen. The ledger's rows are cut to fit.",
                 SIZE(overcounted));
}

#define NEEDS_COPY "Tensors have no names: a job that may go on is searched in a copy of its process, and "

static void note_census(struct report *report) {
    static const char *const reasons[CENSUS_STATES] = {
        [CENSUS_BEGUN] = "The search for the variables that keep these tensors had not ended.",
        [CENSUS_CUT_SHORT] = "The search for the variables that keep these tensors was cut short, as the heap is very "
                             "large or the job went on. Some may have no name.",
        [CENSUS_FAILED] = "The search for the variables that keep these tensors failed.",
        [CENSUS_UNSUPPORTED] = "Tensors have no names: that needs PyTorch 2.0 and Python 3.8 or later, in a build that "
                               "vramtrace knows and that has the GIL.",
        [CENSUS_TOO_MANY] =
            "Tensors have no names: after 16 searches for them, a job that goes on gets only one a minute.",
        [CENSUS_HEAP_TOO_LARGE] = NEEDS_COPY "this one has so much host memory that copying it would stall it.",
        [CENSUS_TOO_MUCH_PINNED] = NEEDS_COPY "Linux would copy this one's registered or pinned host memory whole.",
        [CENSUS_NO_ROOM] = NEEDS_COPY "that would have taken more host RAM than could be spared.",
        [CENSUS_UNSAFE_KERNEL] = NEEDS_COPY "that is safe only on Linux 5.9 or later, without strict overcommit.",
        [CENSUS_UNSAFE_LIBRARY] = NEEDS_COPY "that is not safe with libfabric or EFA's library loaded.",
    };
    const struct census *census = report->run.device ? named_state(report->run.device)->census : NULL;
    if (census && reasons[census->state])
        add_note(report, census->state == CENSUS_CUT_SHORT ? "names_cut_short" : "no_names", "%s",
                 reasons[census->state]);
}

static void note_dropped_events(struct report *report, const struct process *process) {
    const struct trace_header *header = &process->header;
    if (!header->dropped.count) return;
    uint64_t from = excess(header->dropped.from_time, header->start_time);
    add_note(report, "dropped",
             "To stay under --max-size (%s), the trace dropped %" PRIu64 " of its %" PRIu64
             " events. It keeps the start-up (%s) "
             "and the end (%s) in full, and totals, the peak and each line's history cover the whole run.",
             SIZE(header->max_size), header->dropped.count, process->events, format_duration((double)from).text,
             format_duration((double)excess(process->last_time, header->dropped.until_time)).text);
}

static void note_files(struct report *report) {
    const struct run *run = &report->run;
    FOR_EACH (process, run->processes) {
        if ((*process)->problem[0])
            add_note(report, "cut", "%s was read in part: %s.", (*process)->path, (*process)->problem);
        if ((*process)->header.stopped)
            add_note(report, "cut", "Recording into %s stopped early (%s), so later events are missing.",
                     (*process)->path, why_cut(*process));
    }
    size_t cut = 0;
    FOR_EACH (outline, run->outlines) cut += outline->is_cut && is_dropped(run, outline);
    if (cut) add_note(report, "cut", "The record is cut for %zu other process%s.", cut, cut == 1 ? "" : "es");
    FOR_EACH (file, run->files.left_out) add_note(report, "left_out", "Left out %s: %s.", file->path, file->reason);
    if (run->earlier_traces)
        add_note(report, "other_runs", "Left out %zu trace%s of other runs in this folder; --all includes them.",
                 run->earlier_traces, plural(run->earlier_traces));
}

void add_notes(struct report *report) {
    const struct process *subject = report->run.subject;
    note_survived_failures(report, subject);
    note_harmless_errors(report, subject);
    note_other_memory(report, subject);
    note_platform(report);
    note_snapshot_limits(report);
    note_arenas(report);
    note_blind_spots(report, subject);
    note_census(report);
    note_dropped_events(report, subject);
    note_files(report);
    if (is_simulated(&report->run))
        add_note(report, "simulated",
                 "This ran on the simulated GPU: memory is accounted for, and computed values are meaningless.");
}
