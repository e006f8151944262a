#ifndef VRAMTRACE_BASE_FILES_H
#define VRAMTRACE_BASE_FILES_H

#include <stdbool.h>
#include <sys/types.h>

/* To a new file. On failure errno says why. */
bool copy_file(const char *from, const char *to, mode_t);

/* Removes a folder with all that is in it, or a file. It follows no link, enters no other file system, and is not
 * stopped by modes. */
void remove_folder(const char *path);

#endif
