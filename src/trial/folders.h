#ifndef VRAMTRACE_TRIAL_FOLDERS_H
#define VRAMTRACE_TRIAL_FOLDERS_H

#include <stdbool.h>

/* For real paths. The second is true of the folder itself too. */
bool is_beneath(const char *path, const char *folder);
bool is_within(const char *path, const char *folder);

bool is_in_ram(const char *path);

/* The best place for what trials write: a disk that can hold a layer, or else any disk. TMPDIR comes first. */
const char *choose_temporary_folder(void);

#endif
