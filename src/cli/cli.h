/* What the commands share. */
#ifndef VRAMTRACE_CLI_CLI_H
#define VRAMTRACE_CLI_CLI_H

#include "base/cards.h"
#include "base/complain.h"
#include "launch/child.h"
#include "launch/installation.h"
#include "render/text/text.h"

#include <getopt.h>

struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *usage, *purpose, *options; /* a command with no purpose is not listed */
};

extern const struct command run_command, fix_command, fit_command, sim_command, report_command, whatif_command,
    attach_command, detach_command, demo_command, prune_command, top_command, watch_command, keep_command, diff_command,
    export_command, spans_command;

/* getopt_long, which also answers --help and refuses what it does not know. Options that are only long use letters too.
 * A leading + in letters stops at the first word that is no option. */
int next_option(const struct command *, int argc, char **argv, const char *letters, const struct option *);

/* The one word left after the options, or else where the newest run is. */
const char *trace_argument(const struct command *, int argc, char **argv);

uint64_t size_argument(const char *what, const char *text);
uint64_t max_size_argument(const char *text);
struct card_choice card_argument(const char *text);

#define SIM_OPTIONS \
    {"sim-fail", required_argument, NULL, 'F'}, { "sim-option", required_argument, NULL, 'O' }
#define SIM_OPTIONS_HELP                                                                   \
    "  --sim-fail CALL=CODE    make a simulated call fail, such as cudaLaunchKernel=209\n" \
    "  --sim-option KEY=VALUE  make the simulated card awkward, as in context=500M or nvml=host-pids\n"

/* Takes the letters of SIM_OPTIONS. */
void add_sim_option(struct child *, int letter, const char *value);

/* What the user would type to start this program. */
const char *program_name(void);

/* Writes the report to stderr in one piece, so that other output cannot fall between its lines. */
void print_report(const struct report *, enum detail);

/* One line, for a failure in a job that is still running. */
void point_to_report(const struct report *);

/* Saves it beside the subject's trace, for a user who was not watching. */
void save_report(const struct report *);

#endif
