/* For `sim` and `run --sim`, whose job keeps what it writes: it reaches no real GPU and signals nobody outside, and the
 * simulator's folder goes however the run ends. */
#ifndef VRAMTRACE_LAUNCH_SIM_GUARD_H
#define VRAMTRACE_LAUNCH_SIM_GUARD_H

#include "sim/launch.h"

struct sim_guard {
    int to_janitor;
    bool guards_signals, asks, covers_gpu_files;
};

/* In the launcher, with signals blocked. Exits if a real GPU could be reached. */
struct sim_guard raise_sim_guard(struct sim_run *, bool is_nested);

/* In the job's first process. Returns an errno or zero. */
int enter_sim_guard(const struct sim_guard *);

/* A job that has daemonised still needs its card, which is then left to the janitor. */
void lower_sim_guard(struct sim_run *);

#endif
