/* The commands of other processes on the card. The recorder stores only their names, since reading a command can
 * block. So they are read from outside the job, while those processes live, and the trace's appendix keeps them. */
#ifndef VRAMTRACE_RUN_NEIGHBOURS_H
#define VRAMTRACE_RUN_NEIGHBOURS_H

#include "passes/process.h"
#include "trace/appendix.h"

/* Reads those that the trace has just listed, in case they are gone by the time of a report. */
void remember_neighbours(const char *trace);
bool has_read_a_neighbour(const struct trace_header *);

/* Puts commands in place of names in the process's card states, where they can be had. */
void complete_neighbours(struct process *);

void add_neighbour_commands(struct appendix *, const struct process *);

#endif
