#ifndef VRAMTRACE_CLI_RUN_H
#define VRAMTRACE_CLI_RUN_H

#include "launch/child.h"

/* Records the job into the folder, or the default one if that is NULL, and prints its report. */
void record_job(struct child *, const char *folder);

#endif
