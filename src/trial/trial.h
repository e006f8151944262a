/* Runs a job on the simulated GPU, in a sandbox, until its trace shows enough. */
#ifndef VRAMTRACE_TRIAL_TRIAL_H
#define VRAMTRACE_TRIAL_TRIAL_H

#include "base/cards.h"
#include "diagnose/report.h"
#include "trial/sandbox.h"

#define LARGEST_SIMULATED_CARD (4096 * GIB)

enum trial_ending {
    TRIAL_STOPPED,
    TRIAL_FINISHED,
    TRIAL_FAILED,
    TRIAL_WRITE_DENIED,
    TRIAL_NETWORK_DENIED,
    TRIAL_TIMED_OUT,
    TRIAL_INTERRUPTED,
    TRIAL_HOST_FULL,
};

extern const char *const trial_ending_keys[];

/* The job reads this text in place of the file, whose path is a real one. */
struct replacement {
    const char *path, *text;
};

/* How the job's loaders are looked through. */
struct look_plan {
    unsigned steps;             /* of the optimizer, before any is skipped; zero to skip none */
    unsigned patience;          /* as many are run while memory grows; zero for all */
    unsigned seconds;           /* for reading the training data */
    unsigned seconds_to_finish; /* it goes on for up to that long, if that will do for all of it */
    uint64_t least;             /* batches of it that are read, however long they take */
    uint64_t room;          /* for tensors, on a card for which the longest sample that fits is to be found; or zero */
    unsigned whole_seconds; /* a job that seems to take less skips nothing */
    bool is_cautious;       /* the job's counters are left alone, and it gets as many batches as there are */
};

struct trial_plan {
    char **command;
    const char *folder;             /* to run it in; NULL for ours */
    const char *const *environment; /* changes to ours, up to a NULL: NAME=VALUE, or NAME to unset it. May be NULL */
    struct card_choice card;
    unsigned architecture;                  /* 86 for 8.6; zero for the card's */
    const struct replacement *replacements; /* up to one with no path. May be NULL */
    struct look_plan look;
    unsigned seconds;
    bool keeps_stdout_clear;
    bool is_quiet;                  /* the job's output is not shown, and it gets no input */
    const char *label;              /* for its progress; NULL to show none */
    bool wants_report, wants_names; /* the second, also of a job that is stopped */
    bool (*has_shown_enough)(const struct run *, uint64_t milliseconds,
                             void *context); /* NULL to let it end by itself */
    void *context;
    bool (*is_called_off)(void); /* by a signal that came just before it began. May be NULL */
};

struct trial {
    enum trial_ending ending;
    int start_error;             /* the errno, if it could not be started */
    int status;                  /* as wait gives it */
    char *denial;                /* the job's own words for what it was denied, or NULL */
    char *last_words;            /* its last error message, or else its last line; or NULL */
    const char *simulator_limit; /* that it met, or NULL */
    bool has_failed_to_skip;     /* an earlier run of it failed after steps were skipped, so this one is cautious */
    bool is_waiting;             /* it was stopped as a server that has started, and gets no request */
    uint64_t milliseconds, idle_milliseconds; /* the second, since its last event */
    struct run run;                           /* empty if it left no trace */
    struct report report;                     /* of no subject, unless it was wanted and there is a trace */
    struct run_options options;
    char *folder, *traces;
};

/* When it returns, no process of the job is left, and this one is as it was. The trial must not move. */
void run_trial(struct trial *, struct sandbox *, const struct trial_plan *);

/* Removes its traces too. */
void end_trial(struct trial *);

#endif
