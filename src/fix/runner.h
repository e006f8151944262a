/* What all the trials of one job share, and one trial of a candidate. */
#ifndef VRAMTRACE_FIX_RUNNER_H
#define VRAMTRACE_FIX_RUNNER_H

#include "fix/candidate.h"

struct trial_runner {
    struct sandbox *sandbox;
    struct trial_plan plan;               /* all but the job */
    const char *vary;                     /* the name of a setting, or NULL */
    ARRAY(const char *) tries;            /* words for the command, which the user wants tried */
    char *interpreter;                    /* the job's Python, once a trial has shown it */
    ARRAY(struct candidate *) candidates; /* which it owns */
    unsigned trials;
    uint64_t longest_trial_ms;
};

/* Returns the candidate, which then lasts as long as the runner. */
struct candidate *adopt_candidate(struct trial_runner *, struct candidate *);
void free_runner(struct trial_runner *);

/* From now on Ctrl-C and SIGTERM only set this, so that a search can end with what it has. */
void catch_interruptions(void);
void interrupt(void);
bool is_interrupted(void);

/* Runs the job's interpreter in the sandbox, with these arguments and descriptors. Says whether it exited with 0. */
bool run_interpreter(const struct trial_runner *, const char *const *arguments, int input, int output);

/* Whether that interpreter finds no package that the candidate needs, or only some. */
bool lacks_package(const struct trial_runner *, const struct candidate *);

/* A new list for a plan: its environment, and more. */
const char **environment_with(const struct trial_plan *, const char *const *more);

/* As run_trial does. A job that fails after steps were skipped may not have expected that, so it runs again. */
void run_looking_ahead(struct trial_runner *, struct trial *, struct trial_plan, bool is_unchanged);

/* Runs it by the plan. The result is new, for drop_trial. */
struct trial *try_candidate(struct trial_runner *, struct trial_plan, const struct candidate *);
void drop_trial(struct trial *);

#endif
