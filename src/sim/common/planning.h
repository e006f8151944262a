/* While the job's real cuDNN plans on a thread, other parts of the simulator treat it differently from the job. */
#ifndef VRAMTRACE_SIM_PLANNING_H
#define VRAMTRACE_SIM_PLANNING_H

#include <stdbool.h>

/* The cuBLASLt that it gets. */
#define SIM_PLANNING_BLAS "libvramtrace-planning.so"

bool vramtrace_sim_is_planning(void) __attribute__((weak, visibility("default")));

static inline bool is_cudnn_planning(void) { return vramtrace_sim_is_planning && vramtrace_sim_is_planning(); }

#endif
