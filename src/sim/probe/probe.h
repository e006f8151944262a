#ifndef VRAMTRACE_SIM_PROBE_H
#define VRAMTRACE_SIM_PROBE_H

#include <stddef.h>

/* The job has read bytes that a kernel should have computed. NULL unless the probe is loaded. */
void vramtrace_probe_read_back(size_t bytes) __attribute__((weak, visibility("default")));

#endif
