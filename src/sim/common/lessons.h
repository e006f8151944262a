/* What a recording on a real card has taught a simulated twin of it. */
#ifndef VRAMTRACE_SIM_LESSONS_H
#define VRAMTRACE_SIM_LESSONS_H

#include "base/card_costs.h"

enum { MOST_LESSONS = 1024 };

/* The first three are as in a struct workspace. */
struct lesson {
    uint64_t problem, plan, operand_bytes;
    uint64_t our_bytes, real_bytes;
};

struct lessons {
    struct card_costs costs;
    unsigned multiprocessors; /* zero if unknown */
    unsigned count;
    struct lesson workspaces[MOST_LESSONS];
};

#endif
