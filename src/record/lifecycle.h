#ifndef VRAMTRACE_RECORD_LIFECYCLE_H
#define VRAMTRACE_RECORD_LIFECYCLE_H

/* Drops all that refers to the last trace, before another is begun. */
void forget_trace_state(void);

#endif
