/* The job's own cuDNN, which from 9.8 on can plan for a card that it is only told about. */
#ifndef VRAMTRACE_SIM_CUDNN_PLANNER_H
#define VRAMTRACE_SIM_CUDNN_PLANNER_H

#include <stdint.h>

#include "sim/common/planning.h"

/* cuDNN's description of the simulated card. NULL if the job has no cuDNN that can plan for it, and then no descriptor
 * may be created. It also turns NULL if cuDNN crashes, and all calls fail from then on. */
void *planner_device(void);

/* The real calls, on real descriptors. */
int planner_create(int type, void **descriptor);
int planner_destroy(void *descriptor);
int planner_set(void *descriptor, int attribute, int type, int64_t count, const void *values);
int planner_finalize(void *descriptor);
int planner_get(const void *descriptor, int attribute, int type, int64_t room, int64_t *count, void *out);

#endif
