#include "readers.h"

#include "import/unpickle.h"
#include "render/diff/diff.h"
#include "render/export/export.h"
#include "render/html/html.h"
#include "render/json/json.h"
#include "render/text/text.h"
#include "render/top/top.h"
#include "render/whatif/whatif.h"
#include "run/outcome.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { EXPORTED_ENTRIES = 50 };

/* Output on its way to being checked. */
static struct {
    char *bytes;
    size_t size;
    FILE *destination;
} caught;

static FILE *catch_output(void) { return open_memstream(&caught.bytes, &caught.size); }

static void pass_on(bool is_good, const char *complaint) {
    fwrite(caught.bytes, 1, caught.size, is_good ? caught.destination : stderr);
    free(caught.bytes);
    if (is_good) return;
    fprintf(stderr, "\nThe output above %s.\n", complaint);
    abort();
}

static void check_json(FILE *file) {
    fclose(file);
    json_t *root = json_loadb(caught.bytes, caught.size, 0, NULL);
    pass_on(root != NULL, "is not JSON");
    json_decref(root);
}

static struct terminal new_terminal(int width) {
    return (struct terminal){.file = catch_output(), .width = width, .has_blocks = width % 2};
}

static void check_text(const struct terminal *terminal) {
    fclose(terminal->file);
    pass_on(!memchr(caught.bytes, '\033', caught.size), "holds an escape character");
}

static void export(const struct process *process, const struct device *device, uint64_t position) {
    static struct allocator_log log;
    if (read_allocator_log(&log, process, position, EXPORTED_ENTRIES)) {
        render_memory_viz(caught.destination, &log);
        render_folded(caught.destination, &log, device->index);
    }
    free_allocator_log(&log);
}

static void export_moments(const struct run *run) {
    if (!run->device) return;
    const struct incident *failure = fatal_incident(run->subject);
    export(run->subject, run->device, run->device->peak_position);
    export(run->subject, run->device, failure ? failure->position : run->subject->records);
}

static void render_report(const struct report *report) {
    for (enum detail detail = DETAIL_BRIEF; detail <= DETAIL_FULL; detail++) {
        struct terminal terminal = new_terminal(45 + 27 * (int)detail);
        render_text(&terminal, report, &(struct text_options){detail, detail == DETAIL_FULL, "vramtrace", "out", NULL});
        check_text(&terminal);
    }
    FILE *json = catch_output();
    render_json(json, report, true);
    check_json(json);
}

static void render_page(const struct report *report) {
    struct chart_set set = make_chart_set(&report->run);
    render_html(caught.destination, report, &set);
    free_chart_set(&set);
}

/* False if there is no trace to read. */
static bool report_and_export(const char *folder, enum effort effort) {
    struct report report;
    /* An input has too few traces for the usual crowd. The page needs every process. */
    struct run_options options = {
        .path = folder, .takes_snapshots = true, .outlines_from = effort == EFFORT_REPORT ? 2 : 0};
    char *problem = make_report(&report, &options);
    bool is_readable = !problem;
    if (is_readable && effort >= EFFORT_REPORT) {
        render_report(&report);
        export_moments(&report.run);
        if (effort >= EFFORT_COMMANDS) render_page(&report);
    }
    free(problem);
    free_report(&report);
    return is_readable;
}

static void whatif(const char *folder, const char *settings) {
    static struct answer answer;
    struct run_options options = {.path = folder, .takes_snapshots = true};
    char *problem = find_answer(&answer, &options, settings, (struct card_choice){0});
    if (!problem) {
        struct terminal terminal = new_terminal(80);
        render_answer_text(&terminal, &answer);
        check_text(&terminal);
        FILE *json = catch_output();
        render_answer_json(json, &answer);
        check_json(json);
    }
    free(problem);
    free_answer(&answer);
}

static void diff(const char *old, const char *new) {
    struct comparison comparison;
    struct run_options options[SIDES] = {{.path = old, .takes_snapshots = true},
                                         {.path = new, .takes_snapshots = true}};
    char *problem = compare_runs(&comparison, options);
    if (!problem) {
        apply_gate(&comparison, 0);
        struct terminal terminal = new_terminal(80);
        render_diff_text(&terminal, &comparison);
        check_text(&terminal);
        FILE *json = catch_output();
        render_diff_json(json, &comparison);
        check_json(json);
    }
    free(problem);
    free_comparison(&comparison);
}

static void top(const char *folder) {
    struct overview overview;
    struct run_options options = {.path = folder, .shows_end = true, .all_launches = true};
    char *problem = load_overview(&overview, &options, 1);
    if (!problem) {
        struct terminal terminal = new_terminal(101);
        render_top_once(&terminal, &overview, BY_GROWTH);
        check_text(&terminal);
        terminal = new_terminal(60);
        render_top(&terminal, 24, &overview,
                   &(struct top_view){.shows_stack = overview.rows.items->sites[BY_SIZE].count});
        check_text(&terminal);
    }
    free(problem);
    free_overview(&overview);
}

static void decode(const char *path) {
    if (strstr(path, ".pickle")) {
        struct pickle_data data = {0};
        int fd = open(path, O_RDONLY);
        free(unpickle(fd, &data));
        free_pickle_data(&data);
        close(fd);
        return;
    }
    for (enum extent extent = EXTENT_LATEST; extent <= EXTENT_EVERYTHING; extent++) {
        struct trace_reader reader;
        trace_reader_open(&reader, path, extent);
        for (struct record record; trace_read(&reader, &record);) continue;
        trace_reader_close(&reader);
    }
}

void read_traces(const char *folder, const char *baseline, enum effort effort, FILE *output) {
    caught.destination = output;
    if (effort == EFFORT_RECORDS) {
        decode(baseline);
        return;
    }
    if (!report_and_export(folder, effort) || effort < EFFORT_COMMANDS) return;
    whatif(folder, "expandable_segments:True");
    if (effort == EFFORT_SEARCH) whatif(folder, NULL);
    diff(baseline, folder);
    top(folder);
}
