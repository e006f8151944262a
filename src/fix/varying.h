/* Finds a round value for one setting, with which the job fits a card and has headroom. */
#ifndef VRAMTRACE_FIX_VARYING_H
#define VRAMTRACE_FIX_VARYING_H

#include "fix/sizing.h"

/* Replaces the sizing, which must have run and have a report, by that of the value. It exits if the runner's `vary`
 * names nothing that changes the run. */
void vary(struct sizing *, struct trial_runner *, struct fit_question *);

#endif
