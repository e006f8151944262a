/* For other remedies, whose change is to a holder too. */
#ifndef VRAMTRACE_DIAGNOSE_REMEDIES_LETTING_GO_H
#define VRAMTRACE_DIAGNOSE_REMEDIES_LETTING_GO_H

#include "diagnose/changes.h"

/* Whether it is among the largest, and large enough to end the failure. */
bool could_matter(const struct report *, const struct holder_total *);

/* The remedy's detail is its struct holder_total. */
void move_to_host(struct plan *, const struct remedy *);
void detach_stored(struct plan *, const struct remedy *);

#endif
