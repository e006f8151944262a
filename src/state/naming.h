#ifndef VRAMTRACE_STATE_NAMING_H
#define VRAMTRACE_STATE_NAMING_H

#include "state/card_state.h"

/* Corrects the kinds of its blocks by what the census saw them used as, and by their sizes. Gives their stacks the
 * modules' paths. */
void settle_categories(struct places *, struct card_state *);

#endif
