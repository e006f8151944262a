/* Learns the exception that a job ends on from what Python prints, so that nothing in the interpreter is touched. */
#ifndef VRAMTRACE_RECORD_PYTHON_EXCEPTION_H
#define VRAMTRACE_RECORD_PYTHON_EXCEPTION_H

/* Calls the loader. */
void watch_for_exception(void);

/* At an exit with a failure: the last that the job printed itself, which may be why it exits. */
void record_handled_exception(void);

#endif
