/* Matches the exception that ended a process to the failure or error that it stands for. */
#ifndef VRAMTRACE_PASSES_EXCEPTIONS_H
#define VRAMTRACE_PASSES_EXCEPTIONS_H

#include "passes/process.h"

/* Marks the incidents as raised or overcome. False if no exception tells which. */
bool judge_by_exception(struct process *);

#endif
