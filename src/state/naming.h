#ifndef VRAMTRACE_STATE_NAMING_H
#define VRAMTRACE_STATE_NAMING_H

#include "state/snapshot.h"

/* Corrects the kinds of its blocks by what the census saw them used as, and by their sizes. Gives their stacks the
 * modules' paths. */
void settle_categories(struct places *, struct snapshot *);

#endif
