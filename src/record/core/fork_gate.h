/* glibc does not reset the lock of dl_iterate_phdr in a forked child. A fork while one of our threads is in there, or
 * in the unwinder, would leave a child that hangs at its first dlopen. So these walks and forks take turns. */
#ifndef VRAMTRACE_RECORD_CORE_FORK_GATE_H
#define VRAMTRACE_RECORD_CORE_FORK_GATE_H

#include <link.h>

void begin_walk(void);
void end_walk(void);

/* dl_iterate_phdr, with forks held off while it runs. */
int walk_libraries(int (*visit)(struct dl_phdr_info *, size_t, void *), void *data);

void before_fork(void);
void after_fork_in_parent(void);
void after_fork_in_child(void);

#endif
