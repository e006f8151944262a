/* Starts the user's command as our child, with the recorder, the simulated GPU or both, and sees it to its end. */
#ifndef VRAMTRACE_LAUNCH_CHILD_H
#define VRAMTRACE_LAUNCH_CHILD_H

#include "base/cards.h"
#include "base/memory.h"

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

struct child {
    char **command;
    bool is_recorded;
    struct card_choice card; /* of no capacity for the real GPU */
    ARRAY(const char *) sim_failures, sim_options;
    bool is_probed; /* by the simulator's probe */

    /* Each may be NULL. `confine` runs in the child in place of the simulator's own guard, and returns an errno or
     * zero. `supervise` takes the place of waiting and passing signals on: it takes the signals, which are all blocked,
     * and sets status. */
    int (*confine)(struct child *);
    void (*supervise)(struct child *);
    void *context;

    pid_t pid;
    int status;                  /* as wait gives it */
    const char *simulator_limit; /* how the simulator may have ended it, or NULL */
    bool has_begun_trace;
    int trace_error; /* the errno of one that could not be begun */
};

/* Returns the errno with which the command could not be started, or zero. It leaves the job's variables in our own
 * environment, and without `supervise` leaves signals blocked. */
int try_child(struct child *);

/* The same, but for a command that cannot be started it exits, as a shell would. */
void run_child(struct child *);
_Noreturn void fail_to_start(const char *program, int error);

/* Exits with the job's status, or dies by its signal. */
_Noreturn void exit_as_child(const struct child *);
_Noreturn void die_by(int signal);

#endif
