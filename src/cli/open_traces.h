/* Finds the traces that running processes are writing. */
#ifndef VRAMTRACE_CLI_OPEN_TRACES_H
#define VRAMTRACE_CLI_OPEN_TRACES_H

#include <sys/types.h>

/* Those that the process or its descendants hold open, each once, ancestors' first. A trace in a container is named
 * through /proc/PID/root, which lasts only as long as its process. The caller frees each path and the array. */
size_t find_open_traces(pid_t pid, char ***paths);

#endif
