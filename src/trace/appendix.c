#include "trace/appendix.h"

#include "trace/varint.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

static void add_bytes(struct appendix *appendix, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) PUSH(appendix->bytes, ((const uint8_t *)bytes)[i]);
}

static void add_record(struct appendix *appendix, enum record_type type, const void *body, size_t size) {
    uint8_t head[1 + VARINT_MAX_BYTES] = {(uint8_t)type};
    add_bytes(appendix, head, (size_t)(varint_put(head + 1, size) - head));
    add_bytes(appendix, body, size);
}

uint64_t appendix_string(struct appendix *appendix, const char *text) {
    add_record(appendix, RECORD_STRING, text, strnlen(text, TRACE_MAX_TEXT));
    return ++appendix->last_string;
}

void appendix_add(struct appendix *appendix, enum record_type type, const void *fields, size_t size) {
    uint8_t body[TRACE_MAX_FIELDS * VARINT_MAX_BYTES], *end = body;
    for (size_t i = 0; i < size / sizeof(uint64_t); i++) end = varint_put(end, ((const uint64_t *)fields)[i]);
    add_record(appendix, type, body, (size_t)(end - body));
}

static void write_chunk(int fd, const struct trace_header *header, const struct appendix *appendix, uint64_t time) {
    struct stat before;
    struct trace_chunk last;
    off_t end = header->size;
    while (pread(fd, &last, sizeof last, end) == sizeof last && last.magic == TRACE_CHUNK_MAGIC)
        end += (off_t)(sizeof last + last.stored_size);
    if (fstat(fd, &before) != 0 || end < before.st_size) return;

    size_t capacity = ZSTD_compressBound(appendix->bytes.count);
    struct trace_chunk *chunk = allocate(sizeof *chunk + capacity, 1);
    size_t size = ZSTD_compress(chunk + 1, capacity, appendix->bytes.items, appendix->bytes.count, ZSTD_CLEVEL_DEFAULT);
    *chunk =
        (struct trace_chunk){TRACE_CHUNK_MAGIC, CODEC_ZSTD, (uint32_t)size, (uint32_t)appendix->bytes.count, time, 0};
    uint32_t yes = 1;
    bool is_written = !ZSTD_isError(size) &&
                      pwrite(fd, chunk, sizeof *chunk + size, end) == (ssize_t)(sizeof *chunk + size) &&
                      pwrite(fd, &yes, sizeof yes, offsetof(struct trace_header, is_sealed)) == sizeof yes;
    if (!is_written) (void)!ftruncate(fd, before.st_size);
    free(chunk);
}

void appendix_write(struct appendix *appendix, const char *path, uint64_t time) {
    struct trace_header header;
    int fd = appendix->bytes.count && appendix->bytes.count <= TRACE_MAX_CHUNK ? open(path, O_RDWR | O_CLOEXEC) : -1;
    /* Ranks that fail together all try. */
    if (fd >= 0 && (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) &&
        pread(fd, &header, sizeof header, 0) == sizeof header && !header.is_sealed)
        write_chunk(fd, &header, appendix, time);
    if (fd >= 0) close(fd);
    free(appendix->bytes.items);
}
