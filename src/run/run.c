#include "run/run.h"

#include "base/system.h"
#include "base/text.h"
#include "import/import.h"
#include "passes/error_codes.h"
#include "run/appendices.h"
#include "run/crowd.h"
#include "run/neighbours.h"
#include "run/outcome.h"
#include "trace/header.h"

bool is_simulated(const struct run *run) {
    FOR_EACH (process, run->processes)
        for (int i = 0; i < TRACE_MAX_DEVICES; i++)
            if ((*process)->devices[i] && starts_with((*process)->devices[i]->name, "Simulated GPU")) return true;
    return false;
}

static const struct framework *find_engine(const struct run *run) {
    FOR_EACH (process, run->processes)
        for (size_t stack = 0; stack < (*process)->places.count; stack++)
            if (is_engine((*process)->places.of_stack[stack].framework))
                return (*process)->places.of_stack[stack].framework;
    return NULL;
}

bool is_same_card(const struct process *a, const struct device *in_a, const struct process *b,
                  const struct device *in_b) {
    return *in_a->uuid && strcmp(in_a->uuid, in_b->uuid) == 0 && strcmp(a->header.host, b->header.host) == 0;
}

static int subject_then_host_and_rank(const void *a, const void *b, void *subject) {
    const struct process *first = *(struct process *const *)a, *second = *(struct process *const *)b;
    int order = COMPARE(second == subject, first == subject);
    if (!order) order = strverscmp(first->header.host, second->header.host);
    if (!order) order = COMPARE(first->rank, second->rank);
    return order ? order : COMPARE(first->header.start_time, second->header.start_time);
}

static struct moment choose_moment(const struct run *run, const struct process *process) {
    if (process == run->subject && run->is_requested)
        return (struct moment){.position = LAST(process->report_requests)};
    const struct incident *own = process == run->subject ? run->incident : fatal_incident(process);
    if (own) return (struct moment){.position = own->position};
    if (!run->incident) return (struct moment){0};
    uint64_t time = run->incident->time;
    bool was_running =
        process->header.start_time <= time && (!process->header.end.time || process->header.end.time >= time);
    return (struct moment){.time = was_running ? time : 0};
}

/* NVML may hide a neighbour, or give it another pid. Its own trace then says what it held. */
static void add_traced_neighbour(struct snapshot *snapshot, const struct process *other, uint64_t bytes,
                                 bool is_fresh) {
    struct neighbour *entry = NULL;
    FOR_EACH (listed, snapshot->card.neighbours)
        if (listed->pid == other->header.pid) entry = listed;
    FOR_EACH (listed, snapshot->card.neighbours)
        if (!entry && !listed->traced && !*listed->command && listed->bytes >= bytes - bytes / 8 &&
            listed->bytes <= bytes + bytes / 8)
            entry = listed;
    if (!entry) {
        PUSH(snapshot->card.neighbours, (struct neighbour){0});
        entry = &LAST(snapshot->card.neighbours);
    }
    const char *command = first_property(&other->catalog, PROPERTY_COMMAND);
    *entry = (struct neighbour){other->header.pid, entry->bytes && is_fresh ? entry->bytes : bytes,
                                command ? command : "", other};
}

static int largest_neighbour_first(const void *a, const void *b) {
    return COMPARE(((const struct neighbour *)b)->bytes, ((const struct neighbour *)a)->bytes);
}

static void join_neighbours(const struct run *run, const struct process *process, struct device *device) {
    struct snapshot *snapshot = &device->moment;
    SORT(device->peak.card.neighbours, largest_neighbour_first);
    if (!snapshot->is_taken || !run->incident) return;
    bool is_fresh = is_card_fresh(snapshot) && process == run->subject;
    FOR_EACH (other, run->processes) {
        if (*other == process) continue;
        FOR_EACH_DEVICE (shared, *other)
            if (is_same_card(process, device, *other, shared) && shared->moment.is_taken &&
                own_bytes(shared->moment.ledger))
                add_traced_neighbour(snapshot, *other, own_bytes(shared->moment.ledger), is_fresh);
    }
    SORT(snapshot->card.neighbours, largest_neighbour_first);
    uint64_t others = 0, *ledger = snapshot->ledger;
    FOR_EACH (neighbour, snapshot->card.neighbours) others += neighbour->bytes;
    uint64_t missing = excess(others, ledger[ROW_OTHER_PROCESSES]);
    uint64_t explained =
        MINIMUM(missing, MINIMUM(excess(snapshot->card.unlisted, snapshot->card.withheld), ledger[ROW_UNATTRIBUTED]));
    snapshot->card.unlisted -= explained;
    ledger[ROW_UNATTRIBUTED] -= explained;
    ledger[ROW_OTHER_PROCESSES] += is_fresh ? explained : missing;
    balance_ledger(ledger, device->total + snapshot->spilled);
}

/* cuBLAS, cuDNN and NCCL take some memory by routes that no hook sees. */
static void suspect_full_card(struct run *run) {
    const struct incident *error = run->incident;
    if (run->outcome != OUTCOME_ERROR || !run->device || !may_mean_no_memory(error->call, error->code)) return;
    const struct snapshot *moment = &run->device->moment;
    if (!is_card_fresh(moment) || moment->ledger[ROW_FREE] >= NEARLY_FULL) return;
    run->subject->incidents.items[error - run->subject->incidents.items].met_full_card = true;
    run->outcome = OUTCOME_FAILURE;
}

static void add_card_user(struct run *run, const struct process *process, const struct device *device) {
    struct card *found = NULL;
    FOR_EACH (card, run->cards)
        if (is_same_card(card->users.items[0].process, card->users.items[0].device, process, device)) found = card;
    if (!found) {
        PUSH(run->cards, (struct card){0});
        found = &LAST(run->cards);
    }
    PUSH(found->users, (struct card_user){process, device});
}

static void await_census(const char *path) {
    enum { MOST_MS = 5000, POLL_MS = 20 };
    struct trace_header header;
    for (int waited = 0; waited < MOST_MS; waited += POLL_MS, sleep_ms(POLL_MS))
        if (!trace_header_read(path, &header) || !header.is_taking_census || header.end.how != ENDING_UNKNOWN ||
            !trace_process_is_alive(&header))
            return;
}

static bool open_file(struct trace_contents *contents, const struct run *run, const struct trace_file *file,
                      const struct run_options *options) {
    if (!options->is_live_view && file->header.is_taking_census) await_census(file->path);
    if (!run->files.takes_snapshots || !file->header.snapshot)
        return open_contents(contents, file->path, options->extent);
    return open_snapshot(
        contents, &(struct snapshot_source){file->path, rank_of_snapshot(&run->files, file->path), options->card});
}

static bool survey_file(struct run *run, const struct trace_file *trace, const struct run_options *options) {
    struct trace_contents contents;
    bool is_open = open_file(&contents, run, trace, options);
    if (is_open)
        PUSH(run->processes, survey_contents(trace->path, &contents, &options->boundary));
    else
        PUSH(run->files.left_out,
             (struct left_out){format_text("%s", trace->path), format_text("%s", contents.problem), true, false});
    return is_open;
}

/* Returns the reason if there is no process to show. */
static char *survey_all(struct run *run, const struct run_options *options) {
    size_t left_out = run->files.left_out.count;
    FOR_EACH (trace, run->files.traces) run->earlier_traces += !trace->is_chosen;
    bool is_crowd = options->thins_crowd && run->files.traces.count - run->earlier_traces > LARGEST_WITHOUT_CROWD;
    FOR_EACH (trace, run->files.traces)
        if (trace->is_chosen && survey_file(run, trace, options) && is_crowd) thin_crowd(run, trace, options->watched);
    if (run->processes.count) return NULL;
    if (run->files.left_out.count == left_out) return format_text("no traces of this run in %s", options->path);
    return format_text("cannot read %s: %s", run->files.left_out.items[left_out].path,
                       run->files.left_out.items[left_out].reason);
}

char *load_run(struct run *run, const struct run_options *options) {
    *run = (struct run){0};
    char *problem =
        (options->takes_snapshots ? discover_traces_or_snapshots : discover_traces)(&run->files, options->path);
    if (problem) return problem;
    if (!options->all_launches) choose_run(&run->files, options->launch);
    if (options->card.capacity && !run->files.takes_snapshots)
        return format_text("%s knows its card, so --card is not needed. To try another: vramtrace whatif --card",
                           options->path);
    if ((problem = survey_all(run, options))) return problem;

    find_outcome(run);
    FOR_EACH (process, run->processes)
        if (options->shows_alert && strcmp((*process)->path, options->watched) == 0 &&
            !turn_to_alert(run, *process, options->alerts_after))
            return format_text("nothing new to report");
    FOR_EACH (glimpse, run->crowd)
        if (is_missing_neighbour(run, glimpse)) survey_file(run, glimpse->file, options);
    FOR_EACH (process, run->processes) load_places(*process);
    qsort_r(run->processes.items, run->processes.count, sizeof(void *), subject_then_host_and_rank, run->subject);
    run->engine = find_engine(run);
    FOR_EACH (process, run->processes) play_back(*process, choose_moment(run, *process), options->shows_end);
    FOR_EACH (process, run->processes) complete_neighbours(*process);
    FOR_EACH (process, run->processes) add_appendix(*process);
    suspect_full_card(run);
    if (run->device) add_card_user(run, run->subject, run->device);
    FOR_EACH (process, run->processes) {
        FOR_EACH_DEVICE (device, *process) {
            join_neighbours(run, *process, device);
            if (device != run->device) add_card_user(run, *process, device);
        }
    }
    return NULL;
}

void free_run(struct run *run) {
    FOR_EACH (process, run->processes) free_process(*process);
    FOR_EACH (card, run->cards) free(card->users.items);
    FOR_EACH (glimpse, run->crowd) free(glimpse->cards.items);
    free(run->crowd.items);
    free(run->cards.items);
    free(run->processes.items);
    discovery_free(&run->files);
}
