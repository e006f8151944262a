/* Chooses the line that a stack is charged to. */
#ifndef VRAMTRACE_MODEL_SITES_H
#define VRAMTRACE_MODEL_SITES_H

#include "model/places.h"

const struct site *find_site(struct places *, const struct stack_record *);

/* Once all sites are known. */
void name_sites(struct places *);

#endif
