/* Compares what src/sim/results/timing.py estimates for two runs of a job. docs/contributing/search.md gives the
 * method. */
#ifndef VRAMTRACE_FIX_SLOWDOWN_H
#define VRAMTRACE_FIX_SLOWDOWN_H

#include "trial/trial.h"

#include <jansson.h>

/* A new NAME=VALUE, which tells a run the rates of the plan's card, or of the nearest one that we know. */
char *rates_setting(const struct trial_plan *);

/* From each run's figures, which may be NULL. It is 1.2 for a fifth slower on as much input, and zero if unknown. */
double slowdown_between(const json_t *before, const json_t *after, bool is_same_work);

/* A new phrase, such as "about 5% slower". */
char *describe_slowdown(double);

#endif
