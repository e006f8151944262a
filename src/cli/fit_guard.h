/* Keeps a job from writing outside temporary and cache folders, with Landlock. */
#ifndef VRAMTRACE_CLI_FIT_GUARD_H
#define VRAMTRACE_CLI_FIT_GUARD_H

#include <stdbool.h>
#include <stdint.h>

struct guard {
    int rules; /* a file descriptor; -1, with errno set, where the kernel has no Landlock */
    uint64_t rights;
};

/* Allows devices, and the temporary and cache folders apart from the working folder. */
struct guard make_guard(void);

bool guard_denies_truncation(const struct guard *);

/* Allows every write to a file or beneath a folder. False, with errno set, if it cannot. */
bool guard_allow(const struct guard *, const char *path);

/* Binds this process and its descendants for good. Returns an errno or zero. */
int enter_guard(const struct guard *);

#endif
