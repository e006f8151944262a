/* Keeps a simulated job from the machine's real GPUs, whatever driver it has managed to load. */
#ifndef VRAMTRACE_LAUNCH_GPU_GUARD_H
#define VRAMTRACE_LAUNCH_GPU_GUARD_H

#include "launch/filter.h"

#define GPU_WITHIN_REACH "this kernel has neither seccomp nor namespaces to keep a job from this machine's real GPU"

/* Refuses every request to a GPU's kernel driver, and the making of device files. */
void add_gpu_rules(struct filter *);

bool has_gpu_files(void);

/* Makes them impossible to open, in a mount namespace. It may fail halfway, so try it in a child first. */
bool cover_gpu_files(void);

#endif
