/* Writes to the trace what its process has left in the spool. */
#ifndef VRAMTRACE_COMPACT_DRAIN_H
#define VRAMTRACE_COMPACT_DRAIN_H

#include "trace/spool.h"

struct drain {
    const struct spool *spool; /* NULL if the trace has none */
    int fd;
    struct spool_mark {
        uint64_t slot, at;
    } seen, drained;
};

/* From now on the recorder relies on us. */
struct drain begin_draining(int fd, const struct trace_header *);

/* Only if the process has itself written nothing since the last call. */
void drain_if_idle(struct drain *);

void end_draining(struct drain *);

#endif
