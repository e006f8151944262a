/* Stops one thread of a process where it holds no lock of the loader's or the allocator's. */
#ifndef VRAMTRACE_ATTACH_SAFE_POINT_H
#define VRAMTRACE_ATTACH_SAFE_POINT_H

#include "attach/target.h"

#include <sys/user.h>

struct stopped_thread {
    pid_t id;
    struct user_regs_struct registers;
};

/* Returns why it could not, or NULL. The caller lets the thread go. */
char *stop_at_safe_point(struct target *, struct stopped_thread *);

/* Resumes it. */
void let_go(struct stopped_thread *);

/* The start of the C library's file name in this process. */
const char *libc_name(const struct target *);

#endif
