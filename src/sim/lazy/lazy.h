/* Preloaded in a trial. Opening one of the machine's files for reading and writing, as numpy.memmap does by default,
 * would copy all of it to the trial's layer, or be denied. It is opened for reading instead, until the first write. */
#ifndef VRAMTRACE_SIM_LAZY_H
#define VRAMTRACE_SIM_LAZY_H

#include <stdbool.h>

/* When the trial began, in nanoseconds, and then each path whose writes are kept. Each ends with a line end. */
#define LAZY_VARIABLE "VRAMTRACE_TRIAL_FILES"

bool is_lazy(int fd);

/* Whether the user wants what is written there. The path is a real one. */
bool is_kept(const char *path);

#endif
