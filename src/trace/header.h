/* The part of a trace that other processes read and update while, and after, its own process runs. */
#ifndef VRAMTRACE_TRACE_HEADER_H
#define VRAMTRACE_TRACE_HEADER_H

#include "trace/format.h"

#include <stdbool.h>
#include <sys/types.h>

bool trace_header_read(const char *path, struct trace_header *header);
bool trace_header_write(const char *path, size_t offset, const void *value, size_t size);

#define TRACE_HEADER_SET(path, member, value) \
    trace_header_write(path, offsetof(struct trace_header, member), &(value), sizeof(value))

/* False too when the process is on another machine, where it cannot be checked. */
bool trace_process_is_alive(const struct trace_header *header);

/* Its process is alive and has not stopped recording. */
bool is_being_written(const char *path);

/* Notes in a child's trace, if it left one, that a signal ended it. */
void trace_note_signal(const char *folder, pid_t child, int signal);

/* Ends the trace that this process left before an exec, if any, as _exit(0) would have. */
void trace_note_exec(const char *folder);

#endif
