/* Keeps a job's signals among its own processes, on a kernel whose Landlock cannot. */
#ifndef VRAMTRACE_LAUNCH_SIGNAL_GUARD_H
#define VRAMTRACE_LAUNCH_SIGNAL_GUARD_H

#include "launch/filter.h"

/* If there is nobody to ask, the job can signal no process at all, though threads can still signal each other. */
void add_signal_rules(struct filter *, bool asks);

/* An errno, or zero to allow it, as for a question that is about something else. */
int judge_signal(const struct question *, bool (*is_inside)(pid_t));

#endif
