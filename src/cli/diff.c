#include "render/diff/diff.h"

#include "base/size.h"
#include "cli/cli.h"

#include <errno.h>
#include <unistd.h>

/* Status 1 is kept for a failed gate, so that a CI can tell that from a mistake in its own set-up. */
static int announce_gate(const struct comparison *comparison) {
    switch (comparison->gate) {
    case GATE_GREW:
        complain("the peak grew by %s, more than the %s allowed",
                 SIZE((uint64_t)change_of(comparison->cards.items[0].peak)), SIZE(comparison->allowed_growth));
        return 1;
    case GATE_UNFINISHED:
        complain("the new run %s, so it cannot pass --fail-above", comparison->shortfall[NEW_RUN]);
        return 1;
    case GATE_UNREADABLE: complain("--fail-above cannot judge a damaged or incomplete trace"); return EXIT_USAGE;
    default: return 0;
    }
}

static int diff(int argc, char **argv) {
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'}, {"fail-above", required_argument, NULL, 'f'}, {0}};
    bool as_json = false, has_gate = false;
    uint64_t allowed_growth = 0;
    for (int letter; (letter = next_option(&diff_command, argc, argv, ":", options)) != -1;) {
        as_json |= letter == 'j';
        has_gate |= letter == 'f';
        if (letter == 'f') allowed_growth = size_argument("--fail-above", optarg);
    }
    if (argc - optind != SIDES) fail(EXIT_USAGE, "diff takes two traces or folders of them: vramtrace diff OLD NEW");
    static struct run_options reading[SIDES] = {{.takes_snapshots = true}, {.takes_snapshots = true}};
    static struct comparison comparison;
    reading[OLD_RUN].path = argv[optind];
    reading[NEW_RUN].path = argv[optind + 1];
    char *problem = compare_runs(&comparison, reading);
    if (problem) fail(EXIT_USAGE, "%s", problem);
    if (has_gate) apply_gate(&comparison, allowed_growth);

    struct terminal terminal = terminal_for(stdout, STDOUT_FILENO);
    if (as_json)
        render_diff_json(stdout, &comparison);
    else
        render_diff_text(&terminal, &comparison);
    if (fflush(stdout) != 0 || ferror(stdout)) fail(EXIT_USAGE, "cannot write the output: %s", strerror(errno));
    int status = announce_gate(&comparison);
    free_comparison(&comparison);
    return status;
}

const struct command diff_command = {
    "diff", diff, "[OPTIONS] OLD NEW", "Show what changed at the peak between two runs",
    "  --fail-above SIZE  exit 1 if a peak grew by more than SIZE, or the new run did not end well\n"
    "  --json             print JSON instead of text\n\n"
    "Bad input exits 2.\n"};
