/* A private view of the machine for a job on trial. It sees the machine's files, and its changes go to a layer in the
 * scratch folder. Its network has nobody else on it. */
#ifndef VRAMTRACE_TRIAL_LAYER_H
#define VRAMTRACE_TRIAL_LAYER_H

#include "base/size.h"
#include "trial/guard.h"

/* What a trial may write where there is no disk for it. */
#define MOST_IN_RAM GIB

/* For this process and its descendants, for good. The command may be NULL. Returns an errno or zero. */
int enter_layer(const struct guard *, char *const *command);

/* Once they have all ended, and before the next enters. */
void clear_layer(const struct guard *);

#endif
