#ifndef VRAMTRACE_RECORD_CENSUS_FINDINGS_H
#define VRAMTRACE_RECORD_CENSUS_FINDINGS_H

#include "record/census/search.h"

/* Writes them to the trace, and returns the record that is to end them. */
struct census_record record_findings(const struct findings *);

#endif
