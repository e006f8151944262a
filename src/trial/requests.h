/* Tells a server from a job that only pauses. */
#ifndef VRAMTRACE_TRIAL_REQUESTS_H
#define VRAMTRACE_TRIAL_REQUESTS_H

#include <stdbool.h>
#include <sys/types.h>

/* Whether the process or a descendant listens where a client would call, or is reading this program's input. */
bool is_open_to_requests(pid_t job);

#endif
