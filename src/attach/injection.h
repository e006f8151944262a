/* Loads the recorder into a running process and starts it. */
#ifndef VRAMTRACE_ATTACH_INJECTION_H
#define VRAMTRACE_ATTACH_INJECTION_H

#include "attach/target.h"

struct injection {
    const char *library; /* our recorder's path */
    const char *folder;  /* for the trace; absolute, and already there */
    uint64_t launch, duration_ms;

    char *trace;       /* its path from here, which outlives the process */
    bool is_elsewhere; /* in the process's own file system, rather than in folder */
};

/* Returns why it could not, and what the user can do; or NULL. */
char *inject(pid_t, struct injection *);

#endif
