/* What `run` does once its job has ended. Whatever the trace holds, that ends soon, and cannot change the exit status.
 */
#ifndef VRAMTRACE_CLI_AFTERMATH_H
#define VRAMTRACE_CLI_AFTERMATH_H

#include "launch/child.h"

/* Every signal must be blocked. */
void report_on_job(const struct child *, const char *folder, uint64_t launch);

#endif
