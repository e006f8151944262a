/* Appends records to a trace so that every finished append survives the death of the process. Not thread-safe. */
#ifndef VRAMTRACE_TRACE_WRITER_H
#define VRAMTRACE_TRACE_WRITER_H

#include "trace/format.h"
#include "trace/location.h"
#include "trace/spool.h"

enum write_mode { WRITE_AUTO, WRITE_MAPPED, WRITE_PLAIN };

struct trace_writer {
    uint8_t *mapping; /* the current chunk, in the file or the spool; NULL with plain writes */
    size_t used, capacity;
    uint64_t time, thread;
    int error; /* once set, nothing more is written */
    bool mapped;
    bool may_spool, is_spooling;
    struct spool *spool; /* optional */
    int fd;
    dev_t file_system;
    ino_t inode;
    uint64_t slot, chunks; /* where the current chunk is, and how many there have been */
    uint64_t free_slot;    /* the head of the compactor's queue, or zero */
    char path[PATH_MAX];
};

/* Optional. Called when the file has had to grow, and returns an errno to end the trace, or zero. */
extern int (*on_trace_growth)(struct trace_writer *);

/* Called as each chunk but the first begins. */
extern void (*on_trace_chunk)(const struct trace_writer *);

/* Optional. Asked for each chunk, which is otherwise written plainly. */
extern bool (*may_map_trace)(void);

/* Creates the process's next trace in the folder. On failure the writer's error says why. */
bool trace_writer_open(struct trace_writer *, const char *folder, const struct trace_header *, enum write_mode);

/* Precedes the next record with the changes of clock and thread, if any. */
void trace_write_context(struct trace_writer *, uint64_t time, uint64_t thread);
void trace_write_fields(struct trace_writer *, enum record_type, const void *fields, size_t size);
void trace_write_string(struct trace_writer *, const char *text, size_t length);

/* Writes what waits in the spool. */
void trace_writer_flush(struct trace_writer *);

/* That too, and tells readers how far the records reach by now. */
void trace_writer_settle(struct trace_writer *);

/* Lets go of the file and leaves it as it is. */
void trace_writer_close(struct trace_writer *);

#endif
