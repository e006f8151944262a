#ifndef VRAMTRACE_RECORD_CUDA_POOLS_H
#define VRAMTRACE_RECORD_CUDA_POOLS_H

/* Records the size of each pool that has changed. */
void record_pools(void);

void pools_forget(void);

#endif
