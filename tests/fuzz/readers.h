/* What each command does with a trace, less its command line. */
#ifndef VRAMTRACE_TESTS_FUZZ_READERS_H
#define VRAMTRACE_TESTS_FUZZ_READERS_H

#include <stdio.h>

enum effort {
    EFFORT_RECORDS,  /* only the decoding of the first file */
    EFFORT_VERDICT,  /* the reading and the diagnosis, with no rendering */
    EFFORT_REPORT,   /* as text and JSON, and the exports */
    EFFORT_COMMANDS, /* also the page, diff, top and one whatif */
    EFFORT_SEARCH,   /* also whatif's search for the smallest card, which replays the trace many times */
};

/* The baseline is the old side of a diff. Aborts if JSON output is not JSON, or text would drive a terminal. */
void read_traces(const char *folder, const char *baseline, enum effort, FILE *output);

#endif
