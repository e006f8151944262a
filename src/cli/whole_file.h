/* Every output file. It appears whole or not at all, and replaces only an empty file or an earlier output of its kind.
 */
#ifndef VRAMTRACE_CLI_WHOLE_FILE_H
#define VRAMTRACE_CLI_WHOLE_FILE_H

#include <stdio.h>

enum output_kind { OUTPUT_REPORT, OUTPUT_PAGE, OUTPUT_PICKLE, OUTPUT_FOLDED };

struct whole_file {
    FILE *file;
    char *path;
    char *draft; /* NULL for stdout, a pipe or a device, which is written in place */
    enum output_kind kind;
};

/* "-" is stdout. Each returns the reason for failure as a new string, or NULL. */
char *why_not_replaceable(const char *path, enum output_kind);
char *begin_whole_file(struct whole_file *, const char *path, enum output_kind);
char *finish_whole_file(struct whole_file *);

#endif
