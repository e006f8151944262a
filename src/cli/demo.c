#include "cli/cli.h"
#include "cli/run.h"

static int demo(int argc, char **argv) {
    static const struct option options[] = {{"output", required_argument, NULL, 'o'}, {0}};
    const char *folder = NULL;
    while (next_option(&demo_command, argc, argv, ":o:", options) != -1) folder = optarg;
    if (optind < argc) fail(EXIT_USAGE, "demo takes no argument such as '%s'", argv[optind]);

    char *command[] = {installed_path("lib/vramtrace/demo"), NULL};
    complain("running a small leaky program on a simulated 2 GiB card");
    record_job(&(struct child){.command = command, .card = card_argument("2G")}, folder);
    free(command[0]);
    return 0;
}

const struct command demo_command = {"demo", demo, "[-o DIR]",
                                     "Run a leaky program on a simulated GPU and show its report",
                                     "  -o, --output DIR   where to write the trace\n"};
