/* Words what src/sim/results has found. */
#ifndef VRAMTRACE_FIX_FINDINGS_H
#define VRAMTRACE_FIX_FINDINGS_H

#include "fix/results.h"

#include <jansson.h>

/* One process's, as observers.py writes it. It may be NULL. */
struct results word_conclusion(const json_t *);

#endif
