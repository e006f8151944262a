/* What the parts of the stand-in for cuSPARSE share. */
#ifndef VRAMTRACE_SIM_LIBRARIES_CUSPARSE_H
#define VRAMTRACE_SIM_LIBRARIES_CUSPARSE_H

#include "sim/libraries/math_abi.h"
#include "sim/libraries/routine.h"

static const struct status_codes codes = {MATH_NOT_INITIALIZED, MATH_ALLOC_FAILED, MATH_INVALID_VALUE,
                                          MATH_EXECUTION_FAILED};

/* Reports a workspace that grows with `entries`. */
static inline size_t sparse_workspace(const char *routine, size_t entries, size_t bytes) {
    return workspace_size(&(struct workspace){
        .kind = WORKSPACE_CUSPARSE, .problem = PROBLEM(routine, 0), .operand_bytes = entries, .bytes = bytes});
}

#endif
