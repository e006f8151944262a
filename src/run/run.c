#include "run/run.h"

#include "base/system.h"
#include "base/text.h"
#include "import/import.h"
#include "passes/error_codes.h"
#include "run/appendices.h"
#include "run/moments.h"
#include "run/neighbours.h"
#include "run/outcome.h"
#include "run/outlines.h"
#include "trace/header.h"

bool is_simulated(const struct run *run) {
    FOR_EACH (process, run->processes)
        for (int i = 0; i < TRACE_MAX_DEVICES; i++)
            if ((*process)->devices[i] && is_simulated_device((*process)->devices[i])) return true;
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

int compare_hosts_and_ranks(const struct trace_header *a, int rank_of_a, const struct trace_header *b, int rank_of_b) {
    int order = strverscmp(a->host, b->host);
    if (!order) order = COMPARE(rank_of_a, rank_of_b);
    return order ? order : COMPARE(a->start_time, b->start_time);
}

static int subject_then_host_and_rank(const void *a, const void *b, void *subject) {
    const struct process *first = *(struct process *const *)a, *second = *(struct process *const *)b;
    int order = COMPARE(second == subject, first == subject);
    return order ? order : compare_hosts_and_ranks(&first->header, first->rank, &second->header, second->rank);
}

/* cuBLAS, cuDNN and NCCL take some memory by routes that no hook sees. */
static void suspect_full_card(struct run *run) {
    const struct incident *error = run->incident;
    if (run->outcome != OUTCOME_ERROR || !run->device || !may_mean_no_memory(error->call, error->code)) return;
    const struct card_state *moment = &run->device->moment;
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

bool open_file_of(const struct run *run, const struct trace_file *file, struct trace_contents *contents) {
    const struct run_options *options = run->options;
    if (!options->is_live_view && file->header.is_taking_census) await_census(file->path);
    if (!run->files.takes_snapshots || !file->header.snapshot)
        return open_contents(contents, file->path, options->extent);
    return open_snapshot(
        contents, &(struct snapshot_source){file->path, rank_of_snapshot(&run->files, file->path), options->card});
}

/* An exception can come long after its failure, which a summary may stand for by then. */
static void reach_back_to_ending(struct process **process, const struct boundary *boundary) {
    const struct incident *fatal = fatal_incident(*process);
    struct trace_contents whole;
    if (!fatal || !is_summed_up(*process, fatal->position) || (*process)->contents.extent != EXTENT_LATEST ||
        !open_contents(&whole, (*process)->path, EXTENT_EVERYTHING))
        return;
    struct process *resurveyed = survey_contents((*process)->path, &whole, boundary);
    free_process(*process);
    *process = resurveyed;
}

static bool survey_file(struct run *run, const struct trace_file *trace) {
    struct trace_contents contents;
    bool is_open = open_file_of(run, trace, &contents);
    if (is_open)
        PUSH(run->processes, survey_contents(trace->path, &contents, &run->options->boundary));
    else
        PUSH(run->files.left_out,
             (struct left_out){format_text("%s", trace->path), format_text("%s", contents.problem), true, false});
    if (is_open) reach_back_to_ending(&LAST(run->processes), &run->options->boundary);
    return is_open;
}

/* Returns the reason if there is no process to show. */
static char *survey_all(struct run *run, const struct run_options *options) {
    size_t left_out = run->files.left_out.count;
    FOR_EACH (trace, run->files.traces) run->earlier_traces += !trace->is_chosen;
    bool has_many = options->outlines_from && run->files.traces.count - run->earlier_traces >= options->outlines_from;
    FOR_EACH (trace, run->files.traces)
        if (trace->is_chosen && survey_file(run, trace) && has_many) outline_last_process(run, trace, options->watched);
    if (run->processes.count) return NULL;
    if (run->files.left_out.count == left_out) return format_text("no traces of this run in %s", options->path);
    return format_text("cannot read %s: %s", run->files.left_out.items[left_out].path,
                       run->files.left_out.items[left_out].reason);
}

char *load_run(struct run *run, const struct run_options *options) {
    *run = (struct run){.options = options};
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
    FOR_EACH (outline, run->outlines)
        if (is_missing_neighbour(run, outline)) survey_file(run, outline->file);
    FOR_EACH (process, run->processes) load_places(*process);
    qsort_r(run->processes.items, run->processes.count, sizeof(void *), subject_then_host_and_rank, run->subject);
    run->engine = find_engine(run);
    FOR_EACH (process, run->processes) play_to_moment(run, *process);
    FOR_EACH (process, run->processes) complete_neighbours(*process);
    FOR_EACH (process, run->processes) add_appendix(*process);
    suspect_full_card(run);
    if (run->device) add_card_user(run, run->subject, run->device);
    FOR_EACH (process, run->processes) {
        join_neighbours(run, *process);
        FOR_EACH_DEVICE (device, *process)
            if (device != run->device) add_card_user(run, *process, device);
    }
    return NULL;
}

void free_run(struct run *run) {
    FOR_EACH (process, run->processes) free_process(*process);
    FOR_EACH (card, run->cards) free(card->users.items);
    FOR_EACH (outline, run->outlines) free(outline->cards.items);
    free(run->outlines.items);
    free(run->cards.items);
    free(run->processes.items);
    discovery_free(&run->files);
}
