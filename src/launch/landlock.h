/* From linux/landlock.h, which older systems lack. */
#ifndef VRAMTRACE_LAUNCH_LANDLOCK_H
#define VRAMTRACE_LAUNCH_LANDLOCK_H

#include <stdbool.h>
#include <stdint.h>

enum { WRITE_FILE = 1 << 1, REMOVE_AND_MAKE = 0x1ff << 4, MAKE_DEVICE = 1 << 6 | 1 << 11 };
enum { REFER = 1 << 13, TRUNCATE = 1 << 14 };

/* Below 1 without Landlock, and errno then says why. */
long landlock_version(void);

/* Since Linux 6.12. */
static inline bool can_scope_signals(void) { return landlock_version() >= 6; }

/* Rules that deny these rights everywhere and, if the kernel can, signals to processes that they do not bind. */
int new_landlock_rules(uint64_t denied_rights);
void allow_beneath(int rules, const char *path, uint64_t rights);

/* Binds this process and its descendants for good, and closes the rules. Returns an errno or zero. */
int enter_landlock(int rules);

#endif
