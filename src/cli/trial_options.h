/* The flags that `fit` and `fix` share. */
#ifndef VRAMTRACE_CLI_TRIAL_OPTIONS_H
#define VRAMTRACE_CLI_TRIAL_OPTIONS_H

#include "cli/cli.h"
#include "fix/runner.h"

#define TRIAL_OPTIONS                                                                             \
    {"card", required_argument, NULL, 'c'}, {"vary", required_argument, NULL, 'v'},               \
        {"timeout", required_argument, NULL, 't'}, {"ahead", required_argument, NULL, 'A'},       \
        {"allow-write", required_argument, NULL, 'w'}, {"allow-network", no_argument, NULL, 'N'}, \
        {"yes", no_argument, NULL, 'y'}, {                                                        \
        "json", no_argument, NULL, 'j'                                                            \
    }
#define TRIAL_OPTIONS_HELP                                                                                          \
    "  --ahead SECONDS     look through the job's data for that long at most (default: 60, or 180 if that sees it " \
    "all)\n"                                                                                                        \
    "  --timeout SECONDS   stop each trial then at the latest (default: 600)\n"                                     \
    "  --allow-write PATH  let what the job writes there be kept\n"                                                 \
    "  --allow-network     let it download, and so also upload\n"

enum { MOST_COUNTED = 1000000 };

struct trial_options {
    struct trial_runner runner;
    bool has_consent, has_timeout, as_json;
};

struct trial_options default_trial_options(void);

/* Takes the letters of TRIAL_OPTIONS. */
void add_trial_option(struct trial_options *, int letter, const char *value);

unsigned count_argument(const char *flag, const char *text, unsigned most);

/* Exits if the sandbox cannot confine the job, unless the user has consented. */
void open_runner(struct trial_options *);

#endif
