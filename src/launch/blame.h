/* Whether a simulated job that went wrong may have done so because of the simulator. */
#ifndef VRAMTRACE_LAUNCH_BLAME_H
#define VRAMTRACE_LAUNCH_BLAME_H

#include "sim/launch.h"

/* A clause that is safe to show, and lasts as long as the process; or NULL if nothing points to the simulator. */
const char *explain_by_simulator(const struct sim_run *);

#endif
