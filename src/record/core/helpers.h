/* The processes and threads that the recorder starts beside the job. */
#ifndef VRAMTRACE_RECORD_CORE_HELPERS_H
#define VRAMTRACE_RECORD_CORE_HELPERS_H

#include <stdbool.h>
#include <sys/wait.h>

/* Runs `vramtrace COMMAND PATH`. Returns its pid, or -1. */
pid_t start_helper(const char *command, const char *path);
bool has_helper_ended(pid_t);

/* With every signal blocked, so that none of the job's comes to it. Returns an errno or zero. */
int start_thread(void *(*function)(void *));

/* A subreaper, or a container's first process, adopts our helpers, and the job's wait must not return those. So
 * peek_at_own_children finds a child of the job's own that wait would report, without reaping it. It returns the pid, 0
 * under WNOHANG, or -1 with errno set. */
bool adopts_orphans(void);
typedef int waitid_function(idtype_t, id_t, siginfo_t *, int options);
pid_t peek_at_own_children(waitid_function *, int options);

#endif
