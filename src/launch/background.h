/* For the commands that the recorder starts beside a job. */
#ifndef VRAMTRACE_LAUNCH_BACKGROUND_H
#define VRAMTRACE_LAUNCH_BACKGROUND_H

#include <sys/types.h>

enum kept_files { KEEPING_NOTHING, KEEPING_STDERR };

/* A pipe or socket of the job's that we held open would keep its reader waiting. */
void let_go_of_files(enum kept_files);

/* The same for all but these, up to a -1. */
void let_go_of_files_but(const int *kept);

/* As fork, for a process that tidies up after this one, even after SIGKILL to its group. It is no child of ours, has
 * only that file open, and takes no signal that can be blocked. */
pid_t fork_janitor(int kept_file);
void signal_janitor(int number);

/* Gives the compactor of a trace that has ended some seconds to leave it at its final size. */
void await_compactor(const char *trace);

#endif
