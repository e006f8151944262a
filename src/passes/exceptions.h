/* Matches the exception that ended a process to the failure or error that it stands for. */
#ifndef VRAMTRACE_PASSES_EXCEPTIONS_H
#define VRAMTRACE_PASSES_EXCEPTIONS_H

#include "passes/process.h"

/* Marks the incidents as raised or overcome. False if no exception tells which. */
bool judge_by_exception(struct process *);

/* Whether its last exception is about something else than a lack of memory, even if it was raised while one was being
 * handled. */
bool ends_on_other_matter(const struct process *);

#endif
