#ifndef VRAMTRACE_RECORD_LIFECYCLE_H
#define VRAMTRACE_RECORD_LIFECYCLE_H

/* Drops all that refers to the last trace, before another is begun. */
void forget_trace_state(void);

/* What must come before a trace. The job's libraries run their constructors before ours, and may use CUDA there. */
void prepare_process(void);

#endif
