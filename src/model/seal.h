/* Adds to a finished trace what only the machine that made it knows: native symbols and lines of source. */
#ifndef VRAMTRACE_MODEL_SEAL_H
#define VRAMTRACE_MODEL_SEAL_H

#include "model/run.h"

/* Passes over traces that are sealed, still growing, damaged, read-only or from another machine. */
void seal_run(const struct run *);

#endif
