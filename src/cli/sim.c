#include "cli/cli.h"
#include "launch/child.h"

static void read_options(struct child *child, int argc, char **argv) {
    static const struct option options[] = {SIM_OPTIONS, {0}};
    for (int letter; (letter = next_option(&sim_command, argc, argv, "+:", options)) != -1;)
        add_sim_option(child, letter, optarg);
}

static int simulate(int argc, char **argv) {
    static struct child child;
    read_options(&child, argc, argv);
    if (optind == argc || strcmp(argv[optind - 1], "--") == 0)
        fail(EXIT_USAGE, "no card given: try vramtrace sim 24G -- python train.py");
    const char *card = argv[optind++];
    child.card = card_argument(card);
    read_options(&child, argc, argv);
    if (optind == argc) fail(EXIT_USAGE, "no command to run: try vramtrace sim %s -- python train.py", card);
    child.command = argv + optind;
    run_child(&child);
    if (child.simulator_limit && child.status) complain("%s", child.simulator_limit);
    exit_as_child(&child);
}

const struct command sim_command = {"sim", simulate, "CARD [OPTIONS] -- COMMAND...",
                                    "Run a command on a simulated GPU, without recording it",
                                    "  CARD                    a size or a name, with an optional count: 24G, 4x12G, "
                                    "L4, 8xA100-40G\n" SIM_OPTIONS_HELP};
