#ifndef VRAMTRACE_TRIAL_PATIENCE_H
#define VRAMTRACE_TRIAL_PATIENCE_H

#include "trial/fit.h"
#include "trial/progress.h"

enum { NOTABLE_GROWTH = 16384 }; /* bytes a pass; a kept scalar is 512 */

/* Sets a trial up to answer the question, on a card with room for all that the job would take. */
void plan_sizing(struct trial_plan *, struct fit_question *);

/* It trains, and has been through its data, and through an evaluation and a save if it seems to have those. */
bool has_shown_later_steps(const struct run *, unsigned steps);

/* Whether the last third of the passes after a position set a record by more than 1%. Those of loading are left out. */
bool is_peak_rising(const struct device *, uint64_t position);

/* The last step that began may not have ended. */
uint64_t whole_steps(const struct process *, const struct progress *);

#endif
