/* Turns a trace's passages into runs of bytes, in little memory. */
#ifndef VRAMTRACE_TRACE_UNPACKER_H
#define VRAMTRACE_TRACE_UNPACKER_H

#include "trace/contents.h"
#include "trace/varint.h"

struct unpacker;

enum { TRACE_LONGEST_RECORD = 1 + VARINT_MAX_BYTES + TRACE_MAX_RECORD };

struct unpacked {
    const uint8_t *at, *end;
    const struct slot_header *begins; /* the passage, if these are its first bytes */
    bool is_partial;                  /* more of the passage follows */
    const char *problem;              /* if there are no bytes */
};

/* Optional. Called for each run. */
extern void (*on_trace_progress)(uint64_t done, uint64_t total);

struct unpacker *new_unpacker(const struct trace_contents *);

/* The next bytes, which start with the last unread ones of a partial run. They are NULL at the end. */
struct unpacked unpack(struct unpacker *, const uint8_t *unread, size_t unread_size);

/* Also calls on_trace_progress with zeros. */
void free_unpacker(struct unpacker *);

#endif
