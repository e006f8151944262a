/* A trace is a row of equal slots, to which the recorder and the compactor both add. Safe inside the job. */
#ifndef VRAMTRACE_TRACE_SLOTS_H
#define VRAMTRACE_TRACE_SLOTS_H

#include "trace/format.h"

#include <errno.h>
#include <sys/types.h>

static inline off_t slot_start(uint64_t slot) { return (off_t)(slot * TRACE_SLOT); }

/* These set errno on failure. */
bool write_fully(int fd, const void *bytes, size_t size, off_t offset);

/* A kill can tear a write where it crosses a page, so there the first record's type goes by itself, and last. */
bool write_records(int fd, const uint8_t *records, size_t size, off_t offset);
bool fill_last_slot(int fd, off_t file_size);

/* The new slot is all zeros, and its blocks are reserved. */
bool append_slot(int fd, uint64_t *slot);

/* False if there is none at that offset. */
bool read_slot_header(int fd, off_t offset, struct slot_header *);

extern const uint8_t *const empty_slot;

/* False, with errno set, once the file has been emptied or holds something else. We write only into our own. */
enum { TRACE_OVERWRITTEN = EBADMSG };
bool holds_trace(int fd);
const char *why_writing_failed(int error);

#endif
