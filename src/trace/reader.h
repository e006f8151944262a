/* Reads a trace one record at a time, also while it is being written. */
#ifndef VRAMTRACE_TRACE_READER_H
#define VRAMTRACE_TRACE_READER_H

#include "trace/format.h"

#include <stdbool.h>

struct record {
    enum record_type type;
    union {
        uint64_t fields[TRACE_MAX_FIELDS];
        struct {
            const char *text; /* not terminated, and valid until the next record */
            size_t length;
        } string;
        struct python_frame_record python_frame;
        struct native_frame_record native_frame;
        struct stack_record stack;
        struct module_record module;
        struct property_record property;
        struct device_record device;
        struct alloc_record alloc;
        struct free_record free;
        struct retain_record retain;
        struct map_record map;
        struct unmap_record unmap;
        struct pool_record pool;
        struct context_record context;
        struct context_end_record context_end;
        struct card_process_record card_process;
        struct card_record card;
        struct failure_record failure;
        struct error_record error;
        struct block_record block;
        struct block_free_record block_free;
        struct totals_record totals;
        struct event_record event;
        struct node_run_record node_run;
        struct symbol_record symbol;
        struct source_record source;
        struct old_memory_record old_memory;
        struct baseline_end_record baseline_end;
        struct note_record note;
        struct allocator_call_record allocator_call;
    };
};

struct trace_reader {
    struct trace_header header;
    uint64_t time, thread; /* of the last record */
    uint64_t position;     /* how many records have been returned */
    char problem[160];     /* why the file did not open, or why reading stopped early */

    /* Returned before the file's own records. */
    const struct record *prefix;
    size_t prefix_count;

    int fd;
    uint64_t file_size, next_chunk;
    uint8_t *chunk;
    const uint8_t *at, *end;
};

/* Optional. Called for each chunk with bytes of the file, and with zeros as a reader closes. */
extern void (*on_trace_progress)(uint64_t done, uint64_t total);

bool trace_reader_open(struct trace_reader *, const char *path);

/* Clock and thread records are applied, not returned. False at the end, or at damage that problem then describes. */
bool trace_read(struct trace_reader *, struct record *);

/* The time of the last record, found by reading the last chunk alone. The reader is then at its end. */
uint64_t trace_last_time(struct trace_reader *);

void trace_reader_close(struct trace_reader *);

#endif
