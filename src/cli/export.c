#include "render/export/export.h"

#include "base/text.h"
#include "cli/cli.h"
#include "cli/whole_file.h"
#include "run/outcome.h"

#include <limits.h>

enum { DEFAULT_ENTRIES = 100000, ANY = -1 };

struct request {
    const char *format, *output, *moment;
    long pid, rank, device, entries;
};

static long count_argument(const char *what, const char *text) {
    char *end;
    long value = strtol(text, &end, 10);
    if (end == text || *end || value < 0 || value > INT_MAX)
        fail(EXIT_USAGE, "%s '%s' is not a whole number from 0 to %d", what, text, INT_MAX);
    return value;
}

static struct request parse_request(int argc, char **argv) {
    static const struct option options[] = {
        {"format", required_argument, NULL, 'f'},  {"output", required_argument, NULL, 'o'},
        {"at", required_argument, NULL, 'a'},      {"pid", required_argument, NULL, 'p'},
        {"rank", required_argument, NULL, 'r'},    {"device", required_argument, NULL, 'd'},
        {"entries", required_argument, NULL, 'e'}, {0}};
    struct request request = {.pid = ANY, .rank = ANY, .device = ANY, .entries = DEFAULT_ENTRIES};
    for (int letter; (letter = next_option(&export_command, argc, argv, ":o:", options)) != -1;) {
        if (letter == 'f') request.format = optarg;
        if (letter == 'o') request.output = optarg;
        if (letter == 'a') request.moment = optarg;
        if (letter == 'p') request.pid = count_argument("--pid", optarg);
        if (letter == 'r') request.rank = count_argument("--rank", optarg);
        if (letter == 'd') request.device = count_argument("--device", optarg);
        if (letter == 'e') request.entries = count_argument("--entries", optarg);
    }
    if (!request.format) fail(EXIT_USAGE, "export needs --format memory-viz or --format folded");
    if (!equals_any(request.format, TEXTS("memory-viz", "folded")))
        fail(EXIT_USAGE, "unknown format '%s': choose memory-viz or folded", request.format);
    if (!request.output || !*request.output) fail(EXIT_USAGE, "export needs -o FILE, or -o - for stdout");
    if (request.moment && !equals_any(request.moment, TEXTS("failure", "peak", "end")))
        fail(EXIT_USAGE, "--at '%s' is none of failure, peak and end", request.moment);
    return request;
}

/* The card that the report is about, or else the fullest of those that the request allows. */
static struct card_user choose_card(const struct run *run, const struct request *request) {
    struct card_user best = {0};
    FOR_EACH (entry, run->processes) {
        const struct process *process = *entry;
        if (request->pid != ANY && request->pid != process->header.pid) continue;
        if (request->rank != ANY && request->rank != process->rank) continue;
        FOR_EACH_DEVICE (device, process) {
            if (request->device != ANY && request->device != device->index) continue;
            if (device == run->device) return (struct card_user){process, device};
            if (!best.device || device->peak_in_use > best.device->peak_in_use)
                best = (struct card_user){process, device};
        }
    }
    if (best.device) return best;
    if (request->pid == ANY && request->rank == ANY && request->device == ANY)
        fail(1, "%s shows no use of a GPU", run->files.path);
    fail(EXIT_USAGE, "nothing in %s has that pid, rank or device: vramtrace report --full lists them", run->files.path);
}

static uint64_t choose_position(struct card_user card, const char *moment, const char *without_failure) {
    const struct incident *failure = fatal_incident(card.process);
    if (!moment) moment = failure ? "failure" : without_failure;
    if (strcmp(moment, "peak") == 0) return card.device->peak_position;
    if (strcmp(moment, "end") == 0) return card.process->records;
    if (failure) return failure->position;
    FOR_EACH (incident, card.process->incidents)
        if (reached_the_job(card.process, incident)) failure = incident;
    if (!failure) fail(1, "%s had no failure: try --at peak", basename(card.process->path));
    if (is_summed_up(card.process, failure->position))
        fail(1, "the events around the last failure of pid %u were dropped: try --at peak", card.process->header.pid);
    return failure->position;
}

static void mention_omissions(const struct run *run, const struct allocator_log *log) {
    FOR_EACH (file, run->files.left_out) complain("left out %s: %s", file->path, file->reason);
    if (*log->process->problem) complain("read only part of %s: %s", log->process->path, log->process->problem);
    if (log->process->resumed_at) complain("the history starts late in the run, as older events were dropped");
    char *who = describe_process(run, log->process);
    if (run->processes.count > 1)
        complain("exported %s, one of %zu processes: --pid or --rank chooses another", who, run->processes.count);
    free(who);
    if (log->entries.count && log->dropped_entries)
        complain("kept the latest %zu entries of %ju: --entries changes that", log->entries.count,
                 (uintmax_t)(log->entries.count + log->dropped_entries));
}

static int export_trace(int argc, char **argv) {
    struct request request = parse_request(argc, argv);
    bool is_folded = strcmp(request.format, "folded") == 0;
    enum output_kind kind = is_folded ? OUTPUT_FOLDED : OUTPUT_PICKLE;
    fail_on(EXIT_USAGE, why_not_replaceable(request.output, kind));
    static struct run_options reading = {.takes_snapshots = true};
    static struct run run;
    static struct allocator_log log;
    reading.extent = EXTENT_EVERYTHING;
    reading.path = trace_argument(&export_command, argc, argv);
    char *problem = load_run(&run, &reading);
    if (problem) fail(1, "%s", problem);
    struct card_user card = choose_card(&run, &request);
    uint64_t position = choose_position(card, request.moment, is_folded ? "peak" : "end");
    if (!read_allocator_log(&log, card.process, position, is_folded ? 0 : (size_t)request.entries))
        fail(1, "%s changed while it was being read", card.process->path);

    struct whole_file output;
    fail_on(1, begin_whole_file(&output, request.output, kind));
    if (is_folded)
        render_folded(output.file, &log, card.device->index);
    else
        render_memory_viz(output.file, &log);
    fail_on(1, finish_whole_file(&output));
    mention_omissions(&run, &log);
    free_allocator_log(&log);
    free_run(&run);
    return 0;
}

const struct command export_command = {
    "export", export_trace, "--format FORMAT -o FILE [OPTIONS] [TRACE]",
    "Write a snapshot for PyTorch's memory viewer, or stacks for a flame graph",
    "  --format FORMAT    memory-viz (a pickle) or folded\n"
    "  -o, --output FILE  where to write; - for stdout\n"
    "  --at MOMENT        failure, peak or end. The default is the failure that the process ended on,\n"
    "                     or else the end for memory-viz and the peak for folded\n"
    "  --pid N, --rank N  the process, instead of the one that the report is about\n"
    "  --device N         the card that folded shows, and whose peak is meant\n"
    "  --entries N        how many of the latest history entries memory-viz keeps (100000)\n"};
