#include "cli/cli.h"

static int fit(int argc, char **argv) {
    static const struct option options[] = {{0}};
    while (next_option(&fit_command, argc, argv, "+:", options) != -1) continue;
    fail(EXIT_USAGE, "fit is not ready");
}

const struct command fit_command = {"fit", fit, "[OPTIONS] -- COMMAND...",
                                    "Find the smallest card for a job, with no GPU", ""};
