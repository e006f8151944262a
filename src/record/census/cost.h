#ifndef VRAMTRACE_RECORD_CENSUS_COST_H
#define VRAMTRACE_RECORD_CENSUS_COST_H

#include "trace/format.h"

/* CENSUS_BEGUN if copying the process now would be safe and quick, and else why not. Calls the loader. */
enum census_state judge_copying(void);

#endif
