/* Sets up the simulated GPU for a job that this process is about to start. */
#ifndef VRAMTRACE_SIM_LAUNCH_H
#define VRAMTRACE_SIM_LAUNCH_H

#include "base/cards.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct sim_config {
    struct card_choice card;
    const char *const *failures; /* CALL=CODE or CALL=CODE@N */
    size_t failure_count;
    const char *const *options; /* KEY=VALUE */
    size_t option_count;
    bool is_trial; /* the probe then notes in the trace what the job does that the simulated GPU may get wrong */
};

struct sim_run {
    char *preload; /* libraries, ':'-separated, to append to LD_PRELOAD */
    char *folder;  /* holds the state that the run's processes share */
};

/* Creates the shared state and sets the variables that the job needs, all but LD_PRELOAD.
 * On bad input it returns false, with one line in `error`. */
bool sim_start(const struct sim_config *config, const char *library_dir, struct sim_run *run, char *error,
               size_t error_size);

/* Removes the shared state. */
void sim_finish(struct sim_run *run);

#endif
