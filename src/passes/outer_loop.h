/* A server calls its model many times for each request. What it keeps is best counted by the request. */
#ifndef VRAMTRACE_PASSES_OUTER_LOOP_H
#define VRAMTRACE_PASSES_OUTER_LOOP_H

#include "passes/growth.h"

struct outer_loop {
    uint64_t requests; /* that have begun; zero if the steps are all that there is to count */
    uint64_t growth;   /* by each */
};

struct outer_loop find_outer_loop(const struct process *, const struct device *, const struct growth *);

#endif
