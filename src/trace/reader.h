/* Reads a trace one record at a time, also while it is being written. */
#ifndef VRAMTRACE_TRACE_READER_H
#define VRAMTRACE_TRACE_READER_H

#include "trace/packs.h"
#include "trace/quick.h"
#include "trace/summary.h"
#include "trace/unpacker.h"

struct record {
    enum record_type type;
    union {
        uint64_t fields[TRACE_MAX_FIELDS];
        struct string_record string;
        struct python_frame_record python_frame;
        struct native_frame_record native_frame;
        struct stack_record stack;
        struct module_record module;
        struct property_record property;
        struct blind_spot_record blind_spot;
        struct shape_record shape;
        struct census_record census;
        struct link_record link;
        struct holder_record holder;
        struct held_record held;
        struct module_path_record module_path;
        struct training_record training;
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
        struct exception_record exception;
        struct allocator_call_record allocator_call;
        struct page_record page;
        struct checkpoint_end_record checkpoint_end;
        struct card_view_record card_view;
        struct step_state_record step_state;
        struct anchor_record anchor;
        struct graph_use_record graph_use;
        struct counts_record counts;
        struct peaks_record peaks;
        struct stack_use_record stack_use;
        struct incident_record incident;
        struct step_sample_record step_sample;
        struct site_record site;
        struct series_record series;
    };
};

struct trace_reader {
    uint64_t time, thread;      /* of the last record */
    uint64_t position;          /* how many of the recorder's records there have been, dropped ones included */
    bool is_in_summary;         /* then only the end of a checkpoint moves the position */
    char problem[PROBLEM_SIZE]; /* why the file did not open, or why reading stopped early */

    /* Returned before the file's own records. */
    const struct record *prefix;
    size_t prefix_count;

    const uint8_t *at, *end;
    const uint8_t *limit; /* a record that starts here or later may go on in the next run of bytes */
    uint32_t definitions[RECORD_NUMBERS];
    struct bytes parts; /* of the string that is being read */
    struct unpacker *unpacker;
    struct trace_contents *own_contents;
};

void trace_reader_begin(struct trace_reader *, const struct trace_contents *);
bool trace_reader_open(struct trace_reader *, const char *path, enum extent); /* for a single reading */

/* Goes on with these records, for a reader that began as zeros. */
void trace_reader_feed(struct trace_reader *, const uint8_t *records, size_t size);

bool trace_read_any(struct trace_reader *, struct record *);

static inline bool take_quick_record(struct trace_reader *reader, struct record *record) {
    const uint8_t *at = reader->at;
    size_t left = (size_t)(reader->end - at);
    if (*at == RECORD_QUICK_TENSOR && left >= sizeof(struct quick_tensor) && !reader->is_in_summary) {
        record->type = RECORD_BLOCK;
        record->block = get_quick_block(at);
        record->block.shape = ((const struct quick_tensor *)at)->shape;
        reader->at += sizeof(struct quick_tensor);
    } else if (*at == RECORD_QUICK_BLOCK && left >= sizeof(struct quick_block) && !reader->is_in_summary) {
        record->type = RECORD_BLOCK;
        record->block = get_quick_block(at);
        reader->at += sizeof(struct quick_block);
    } else if (*at == RECORD_QUICK_FREE && left >= sizeof(struct quick_free) && !reader->is_in_summary) {
        record->type = RECORD_BLOCK_FREE;
        record->block_free = get_quick_free(at);
        reader->at += sizeof(struct quick_free);
    } else {
        return false;
    }
    reader->position++;
    return true;
}

/* Clock and thread records are applied, not returned. False at the end, or at damage that problem then describes. */
static inline bool trace_read(struct trace_reader *reader, struct record *record) {
    bool is_in_run = reader->at != reader->end && reader->position >= reader->prefix_count;
    return (is_in_run && take_quick_record(reader, record)) || trace_read_any(reader, record);
}

/* The time of the file's last record, found by reading its last piece alone. */
uint64_t trace_last_time(const char *path);

void trace_reader_close(struct trace_reader *);

#endif
