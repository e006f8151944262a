/* How `vramtrace attach` and the recorder in a running process talk: through one exported variable, which the command
 * reads and writes from outside, and one function, which it makes a thread of the job call. */
#ifndef VRAMTRACE_TRACE_ATTACHMENT_H
#define VRAMTRACE_TRACE_ATTACHMENT_H

#include <limits.h>
#include <stdint.h>

#define ATTACHMENT_VARIABLE "vramtrace_attachment"
#define ATTACH_FUNCTION "vramtrace_attach"

/* A library stays loaded for the life of its process, so a later command may meet an earlier library. */
enum { ATTACHMENT_VERSION = 1 };

enum attachment_state {
    ATTACHMENT_LOADING,
    ATTACHMENT_PRELOADED,
    ATTACHMENT_IDLE,
    ATTACHMENT_STARTING,
    ATTACHMENT_RECORDING,
};

struct attach_request {
    uint64_t launch;
    uint64_t duration_ms; /* zero for no limit */
    /* The process as the command sees it, which differs in a container. */
    uint64_t pid, pid_space, start_ticks;
    char root[64]; /* where its file system is seen from outside, if that is another */
    char folder[PATH_MAX];
};

struct attachment {
    uint32_t version;
    _Atomic uint32_t state;
    uint64_t answered; /* the launch of the last request that has been dealt with */
    int32_t error;     /* its errno */
    char path[PATH_MAX];
    struct attach_request request;
};

#endif
