/* An output file that appears whole or not at all, and never in place of a trace. Failure ends the program. */
#ifndef VRAMTRACE_CLI_WHOLE_FILE_H
#define VRAMTRACE_CLI_WHOLE_FILE_H

#include <stdio.h>

struct whole_file {
    FILE *file;
    char *path;
    char *draft; /* NULL for a pipe or a device, which is written in place */
};

/* "-" is stdout. */
struct whole_file begin_whole_file(const char *path);
void finish_whole_file(struct whole_file *);

#endif
