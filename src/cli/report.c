#include "base/text.h"
#include "cli/cli.h"
#include "cli/whole_file.h"
#include "render/html/html.h"
#include "render/json/json.h"

#include <string.h>
#include <unistd.h>

static void write_page(const char *path, const struct report *report) {
    struct chart_set set = make_chart_set(&report->run);
    struct whole_file output;
    fail_on(1, begin_whole_file(&output, path, OUTPUT_PAGE));
    render_html(output.file, report, &set);
    fail_on(1, finish_whole_file(&output));
    free_chart_set(&set);
    if (!isatty(STDERR_FILENO)) return;
    char *name = printable(path);
    fprintf(stderr, "vramtrace: wrote %s; open it in a browser\n", name);
    free(name);
}

static int report(int argc, char **argv) {
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'},       {"full", no_argument, NULL, 'f'},
        {"stacks", no_argument, NULL, 's'},     {"end", no_argument, NULL, 'e'},
        {"all", no_argument, NULL, 'a'},        {"own", required_argument, NULL, 'o'},
        {"skip", required_argument, NULL, 'k'}, {"card", required_argument, NULL, 'c'},
        {"html", required_argument, NULL, 'H'}, {0}};
    static struct run_options reading = {.takes_snapshots = true};
    struct text_options text = {.detail = DETAIL_USUAL, .program = program_name()};
    bool as_json = false;
    const char *page = NULL;
    for (int letter; (letter = next_option(&report_command, argc, argv, ":", options)) != -1;) {
        as_json |= letter == 'j';
        text.shows_stacks |= letter == 's';
        reading.shows_end |= letter == 'e';
        reading.all_launches |= letter == 'a';
        if (letter == 'c') reading.card = card_argument(text.card = optarg);
        if (letter == 'H') page = optarg;
        if (letter == 'f') text.detail = DETAIL_FULL;
        if (letter == 'o') PUSH(reading.boundary.own, optarg);
        if (letter == 'k') PUSH(reading.boundary.skipped, optarg);
    }
    if (as_json && page) fail(2, "--json and --html cannot be used together");
    if (page) fail_on(EXIT_USAGE, why_not_replaceable(page, OUTPUT_PAGE));
    /* Summaries will not do here: they keep no layouts for the page, and their histories go by the default choice of
     * sites. */
    if (page || text.detail == DETAIL_FULL || reading.boundary.own.count || reading.boundary.skipped.count)
        reading.extent = EXTENT_EVERYTHING;
    if (as_json || (!page && text.detail != DETAIL_FULL)) reading.outlines_from = MANY_PROCESSES;
    reading.path = trace_argument(&report_command, argc, argv);

    static struct report result;
    char *problem = make_report(&result, &reading);
    if (problem) fail(1, "%s", problem);
    text.path = result.run.files.path;
    struct terminal terminal = terminal_for(stdout, STDOUT_FILENO);
    if (page)
        write_page(page, &result);
    else if (as_json)
        render_json(stdout, &result, text.shows_stacks);
    else
        render_text(&terminal, &result, &text);
    free_report(&result);
    return 0;
}

const struct command report_command = {
    "report", report, "[OPTIONS] [TRACE]", "Explain a trace or a PyTorch snapshot, a folder of them, or the newest run",
    "  --json        print JSON instead of text\n"
    "  --html FILE   write one self-contained page, with a timeline, flame graph and segment map\n"
    "  --full        read every event that is kept, and show every card, line and segment with free space\n"
    "  --stacks      show whole stacks, Python and native\n"
    "  --end         show each card as the trace ends, rather than at the failure or the peak\n"
    "  --own PATH    count code whose path contains PATH as yours\n"
    "  --skip PATH   count it as framework code, and name its caller instead\n"
    "  --card CARD   the card that a snapshot was taken on, such as L4 or 24G\n"
    "  --all         include the folder's traces from earlier runs\n"};
