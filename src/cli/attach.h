#ifndef VRAMTRACE_CLI_ATTACH_H
#define VRAMTRACE_CLI_ATTACH_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* The one word left after the options. */
struct command;
pid_t pid_argument(const struct command *, int argc, char **argv);

/* Asks the recorders of these traces to stop, and waits until they have. */
void stop_traces(char *const *paths, size_t count);

/* To stdout. */
void report_on_launch(const char *folder, uint64_t launch);

#endif
