/* Tries changes to a job that has failed, best first, until some mend it. */
#ifndef VRAMTRACE_FIX_TRYING_H
#define VRAMTRACE_FIX_TRYING_H

#include "fix/search.h"

/* Fills the search's attempts, and sorts them. The trial with room for everything may be NULL. */
void try_changes(struct search *, struct trial_runner *, const struct trial *uncapped, struct mark);

#endif
