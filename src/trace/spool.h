/* On a network file system, a trace's current chunk is kept in memory that the compactor shares, and written in
 * batches. What the process had not written when it stopped or died, the compactor writes for it. */
#ifndef VRAMTRACE_TRACE_SPOOL_H
#define VRAMTRACE_TRACE_SPOOL_H

#include "trace/format.h"

struct spool {
    _Atomic uint64_t slot;    /* zero while the bytes are no chunk's */
    _Atomic uint64_t written; /* the bytes before this are in the file */
    int id;
    _Alignas(64) uint8_t bytes[TRACE_SLOT];
};

/* System V's kind, which needs no descriptor and no folder, and goes with its last user. NULL if there is none. */
struct spool *create_spool(void);
bool is_spool_shared(const struct spool *);

/* Whether anybody still holds the spool that the header names. */
bool has_spool(const struct trace_header *);

#endif
