/* Stands between a job and whoever started it, so that each signal reaches the job once. */
#ifndef VRAMTRACE_LAUNCH_RELAY_H
#define VRAMTRACE_LAUNCH_RELAY_H

#include "launch/child.h"

/* Until the job ends. Every signal must be blocked. */
void relay_signals(struct child *);

#endif
