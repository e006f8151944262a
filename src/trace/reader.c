#include "trace/reader.h"

#include "trace/varint.h"

#include <inttypes.h>
#include <stdio.h>

_Static_assert(sizeof(struct record) == sizeof(uint64_t) * (1 + TRACE_MAX_FIELDS), "every record fits the fields");

void trace_reader_begin(struct trace_reader *reader, const struct trace_contents *contents) {
    *reader = (struct trace_reader){.time = contents->header.start_time, .unpacker = new_unpacker(contents)};
}

bool trace_reader_open(struct trace_reader *reader, const char *path, enum extent extent) {
    struct trace_contents *contents = NEW(struct trace_contents);
    if (!open_contents(contents, path, extent)) {
        *reader = (struct trace_reader){0};
        memcpy(reader->problem, contents->problem, PROBLEM_SIZE);
        free(contents);
        return false;
    }
    trace_reader_begin(reader, contents);
    reader->own_contents = contents;
    return true;
}

void trace_reader_feed(struct trace_reader *reader, const uint8_t *records, size_t size) {
    reader->at = records;
    reader->end = reader->limit = records + size;
}

static bool stop(struct trace_reader *reader, const char *problem) {
    if (problem) snprintf(reader->problem, PROBLEM_SIZE, "%s after record %" PRIu64, problem, reader->position);
    free_unpacker(reader->unpacker);
    reader->unpacker = NULL;
    reader->at = reader->end = reader->limit = NULL;
    return false;
}

static bool read_more(struct trace_reader *reader) {
    if (!reader->unpacker) return false;
    size_t unread = reader->at < reader->limit ? 0 : (size_t)(reader->end - reader->at);
    struct unpacked run = unpack(reader->unpacker, reader->at, unread);
    if (!run.at) return stop(reader, run.problem);
    reader->at = run.at;
    reader->end = run.end;
    reader->limit = run.is_partial ? run.end - TRACE_LONGEST_RECORD : run.end;
    if (!run.begins) return true;
    reader->is_in_summary = run.begins->kind == SLOT_SUMMARY || run.begins->kind == SLOT_DEFINITIONS;
    if (!reader->is_in_summary) reader->time = run.begins->time;
    reader->thread = run.begins->thread;
    if (run.begins->kind == SLOT_APPENDIX) reader->parts.count = 0; /* the job was killed within a string */
    return true;
}

/* Numbers are read against the run's end, which is faster, and then checked against the record's. */
static bool decode_fields(const uint8_t *at, const uint8_t *end, const uint8_t *run_end, struct record *record) {
#pragma GCC unroll 12
    for (size_t i = 0; i < TRACE_MAX_FIELDS; i++) record->fields[i] = 0;
    for (size_t i = 0; at && at < end && i < TRACE_MAX_FIELDS; i++) at = varint_get(at, run_end, &record->fields[i]);
    return at && at <= end;
}

static bool count_rare_record(struct trace_reader *reader, const struct record *record) {
    if (class_of(record->type) == CLASS_DEFINITION && ++reader->definitions[record->type] > TRACE_MAX_DEFINITIONS)
        return stop(reader, "the trace passes the limit of 1,048,576 definitions of one kind");
    if (!reader->is_in_summary) {
        if (class_of(record->type) == CLASS_SUMMARY)
            return stop(reader, "a record of a summary stands among the events");
        reader->position++;
        return true;
    }
    if (record->type != RECORD_CHECKPOINT_END) return true;
    if (record->checkpoint_end.position < reader->position || record->checkpoint_end.position > INT64_MAX)
        return stop(reader, "a summary is damaged");
    reader->position = record->checkpoint_end.position;
    reader->time = record->checkpoint_end.time;
    return true;
}

static bool join_string(struct trace_reader *reader, struct record *record, const uint8_t *body, size_t length) {
    if (length > TRACE_MAX_TEXT) return stop(reader, "a string's record passes the limit of 4096 bytes");
    if (reader->parts.count + length > TRACE_MAX_STRING) return stop(reader, "a string passes the limit of 16 MiB");
    record->string = (struct string_record){(const char *)body, length};
    if (record->type == RECORD_STRING && !reader->parts.count) return true;
    add_bytes(&reader->parts, body, length);
    record->string = (struct string_record){(const char *)reader->parts.items, reader->parts.count};
    if (record->type == RECORD_STRING) reader->parts.count = 0;
    return true;
}

bool trace_read_any(struct trace_reader *reader, struct record *record) {
    if (reader->position < reader->prefix_count) {
        *record = reader->prefix[reader->position++];
        return true;
    }
    for (;;) {
        if (reader->at >= reader->limit || *reader->at == RECORD_NONE) {
            if (!read_more(reader)) return false;
            continue;
        }
        if (take_quick_record(reader, record)) return true;
        uint64_t length = 0;
        const uint8_t *body = varint_get(reader->at + 1, reader->end, &length);
        if (length > TRACE_MAX_RECORD) return stop(reader, "a record passes the limit of 8192 bytes");
        if (!body || length > (uint64_t)(reader->end - body)) return stop(reader, "the trace is cut off");
        record->type = *reader->at;
        reader->at = body + length;

        if (record->type >= RECORD_QUICK_BLOCK && record->type <= RECORD_QUICK_TENSOR)
            return stop(reader, "a record is damaged");
        enum record_class class = class_of(record->type);
        if (class == CLASS_UNKNOWN) continue;
        if (record->type == RECORD_STRING || record->type == RECORD_PART) {
            if (!join_string(reader, record, body, length)) return false;
        } else if (!decode_fields(body, reader->at, reader->end, record)) {
            return stop(reader, "a record is damaged");
        }

        if (record->type == RECORD_TIME) {
            reader->time += record->fields[0];
        } else if (record->type == RECORD_THREAD) {
            reader->thread = record->fields[0];
        } else if (class == CLASS_FRAMING) {
            continue;
        } else if (class != CLASS_EVENT || reader->is_in_summary) {
            return count_rare_record(reader, record);
        } else {
            reader->position++;
            return true;
        }
    }
}

uint64_t trace_last_time(const char *path) {
    struct trace_reader reader;
    trace_reader_open(&reader, path, EXTENT_LAST_PIECE);
    for (struct record record; trace_read(&reader, &record);) continue;
    trace_reader_close(&reader);
    return reader.time;
}

void trace_reader_close(struct trace_reader *reader) {
    stop(reader, NULL);
    if (reader->own_contents) close_contents(reader->own_contents);
    free(reader->own_contents);
    reader->own_contents = NULL;
    free(reader->parts.items);
    reader->parts = (struct bytes){0};
}
