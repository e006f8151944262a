#include "trace/reader.h"

#include "base/memory.h"
#include "trace/varint.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

_Static_assert(sizeof(struct record) == sizeof(uint64_t) * (1 + TRACE_MAX_FIELDS), "every record fits the fields");

void (*on_trace_progress)(uint64_t done, uint64_t total);

static bool refuse(struct trace_reader *reader, const char *problem) {
    snprintf(reader->problem, sizeof reader->problem, "%s", problem);
    trace_reader_close(reader);
    return false;
}

bool trace_reader_open(struct trace_reader *reader, const char *path) {
    *reader = (struct trace_reader){.fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    struct stat status;
    if (reader->fd < 0 || fstat(reader->fd, &status) != 0) return refuse(reader, strerror(errno));

    struct trace_header *header = &reader->header;
    ssize_t size = S_ISREG(status.st_mode) ? pread(reader->fd, header, sizeof *header, 0) : 0;
    if (size < 0) return refuse(reader, strerror(errno));
    if (memcmp(header->magic, TRACE_MAGIC, sizeof header->magic) != 0) return refuse(reader, "not a vramtrace trace");
    if (size < (ssize_t)sizeof *header) return refuse(reader, "the trace is cut off inside its header");
    if (header->version > TRACE_VERSION) {
        char problem[sizeof reader->problem];
        snprintf(problem, sizeof problem, "the trace has format %u, and this vramtrace reads up to %d: upgrade it",
                 header->version, TRACE_VERSION);
        return refuse(reader, problem);
    }
    if (header->size < sizeof *header) return refuse(reader, "the trace's header is damaged");
    header->host[sizeof header->host - 1] = '\0';

    /* Chunks that begin later are left out: one that precedes them may have been unfinished when we read it. */
    reader->file_size = (uint64_t)status.st_size;
    reader->next_chunk = header->size;
    reader->time = header->start_time;
    return true;
}

static bool stop(struct trace_reader *reader, const char *problem) {
    snprintf(reader->problem, sizeof reader->problem, "%s after record %" PRIu64, problem, reader->position);
    reader->at = reader->end;
    reader->next_chunk = reader->file_size;
    return false;
}

static bool read_chunk_header(const struct trace_reader *reader, uint64_t offset, struct trace_chunk *chunk) {
    return offset < reader->file_size && pread(reader->fd, chunk, sizeof *chunk, (off_t)offset) == sizeof *chunk &&
           chunk->magic == TRACE_CHUNK_MAGIC;
}

static bool decompress(struct trace_reader *reader, size_t stored_size, size_t raw_size) {
    uint8_t *raw = reallocate(NULL, raw_size, 1);
    size_t size = ZSTD_decompress(raw, raw_size, reader->chunk, stored_size);
    free(reader->chunk);
    reader->at = reader->end = reader->chunk = raw;
    if (size != raw_size) return stop(reader, "a compressed chunk is damaged");
    reader->end += size;
    return true;
}

static bool load_chunk(struct trace_reader *reader) {
    if (reader->next_chunk >= reader->file_size) return false;
    if (on_trace_progress) on_trace_progress(reader->next_chunk, reader->file_size);
    struct trace_chunk chunk;
    if (!read_chunk_header(reader, reader->next_chunk, &chunk)) return stop(reader, "a chunk's header is damaged");
    if (chunk.stored_size > TRACE_MAX_CHUNK || chunk.raw_size > TRACE_MAX_CHUNK)
        return stop(reader, "a chunk claims more than the limit of 16 MiB");
    if (chunk.codec > CODEC_ZSTD) return stop(reader, "a chunk has an unknown compression");

    reader->at = reader->end = reader->chunk = reallocate(reader->chunk, chunk.stored_size, 1);
    /* With plain writes the last chunk is as long as what it holds. */
    ssize_t size = pread(reader->fd, reader->chunk, chunk.stored_size, (off_t)(reader->next_chunk + sizeof chunk));
    if (size < 0) return stop(reader, strerror(errno));
    reader->end += size;
    reader->next_chunk += sizeof chunk + chunk.stored_size;
    reader->time = chunk.time;
    reader->thread = chunk.thread;
    return chunk.codec == CODEC_RAW || decompress(reader, (size_t)size, chunk.raw_size);
}

/* Numbers are read against the chunk's end, which is faster, and then checked against the record's. */
static bool decode_fields(const uint8_t *at, const uint8_t *end, const uint8_t *chunk_end, struct record *record) {
#pragma GCC unroll 12
    for (size_t i = 0; i < TRACE_MAX_FIELDS; i++) record->fields[i] = 0;
    for (size_t i = 0; at && at < end && i < TRACE_MAX_FIELDS; i++) at = varint_get(at, chunk_end, &record->fields[i]);
    return at && at <= end;
}

bool trace_read(struct trace_reader *reader, struct record *record) {
    if (reader->position < reader->prefix_count) {
        *record = reader->prefix[reader->position++];
        return true;
    }
    for (;;) {
        if (reader->at == reader->end || *reader->at == RECORD_NONE) {
            if (!load_chunk(reader)) return false;
            continue;
        }
        uint64_t length = 0;
        const uint8_t *body = varint_get(reader->at + 1, reader->end, &length);
        if (!body || length > (uint64_t)(reader->end - body)) return stop(reader, "the trace is cut off");
        record->type = *reader->at;
        reader->at = body + length;

        if (record->type > LAST_RECORD_TYPE) continue;
        if (record->type == RECORD_STRING) {
            if (length > TRACE_MAX_TEXT) return stop(reader, "a string passes the limit of 4096 bytes");
            record->string.text = (const char *)body;
            record->string.length = length;
        } else if (!decode_fields(body, reader->at, reader->end, record)) {
            return stop(reader, "a record is damaged");
        }

        if (record->type == RECORD_TIME) {
            reader->time += record->fields[0];
        } else if (record->type == RECORD_THREAD) {
            reader->thread = record->fields[0];
        } else {
            reader->position++;
            return true;
        }
    }
}

uint64_t trace_last_time(struct trace_reader *reader) {
    struct trace_chunk chunk;
    for (uint64_t offset = reader->next_chunk; read_chunk_header(reader, offset, &chunk);
         offset += sizeof chunk + chunk.stored_size)
        reader->next_chunk = offset;
    struct record record;
    while (trace_read(reader, &record)) continue;
    return reader->time;
}

void trace_reader_close(struct trace_reader *reader) {
    if (on_trace_progress) on_trace_progress(0, 0);
    if (reader->fd >= 0) close(reader->fd);
    free(reader->chunk);
    reader->fd = -1;
    reader->at = reader->end = reader->chunk = NULL;
}
