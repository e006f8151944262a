#include "trace/writer.h"

#include "trace/varint.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    FIRST_CHUNK = 64 << 10, /* a multiple of every page size */
    LARGEST_CHUNK = 1 << 20,
    MAX_FIELDS_RECORD = 2 + TRACE_MAX_FIELDS * VARINT_MAX_BYTES,
};

_Static_assert(MAX_FIELDS_RECORD - 2 < 0x80, "a row's length takes one byte");

/* A store to a mapping can raise SIGBUS on network and copy-on-write file systems, even with its blocks reserved. */
static bool is_safe_to_map(int fd) {
    struct statfs system;
    if (fstatfs(fd, &system) != 0) return false;
    return system.f_type == EXT4_SUPER_MAGIC || system.f_type == XFS_SUPER_MAGIC || system.f_type == TMPFS_MAGIC ||
           system.f_type == OVERLAYFS_SUPER_MAGIC;
}

static bool fail(struct trace_writer *writer, int error) {
    writer->error = error;
    writer->used = writer->capacity = 0;
    return false;
}

static bool is_our_file(const struct trace_writer *writer, struct stat *status) {
    return fstat(writer->fd, status) == 0 && status->st_dev == writer->file_system && status->st_ino == writer->inode;
}

/* The job may have closed our descriptor, and its number may now be one of the job's own files. */
static bool check_descriptor(struct trace_writer *writer) {
    struct stat status;
    if (!is_our_file(writer, &status)) {
        writer->fd = open(writer->path, O_RDWR | O_CLOEXEC);
        if (writer->fd < 0) return fail(writer, errno);
        if (!is_our_file(writer, &status)) {
            close(writer->fd);
            return fail(writer, ENOENT);
        }
    }
    return status.st_nlink > 0 || fail(writer, ENOENT);
}

static bool write_at(struct trace_writer *writer, const void *bytes, size_t size, off_t offset) {
    while (size) {
        ssize_t written = pwrite(writer->fd, bytes, size, offset);
        if (written < 0 && errno == EINTR) continue;
        if (written <= 0) return fail(writer, written < 0 ? errno : EIO);
        bytes = (const char *)bytes + written;
        size -= (size_t)written;
        offset += written;
    }
    return true;
}

static void unmap_chunk(struct trace_writer *writer) {
    if (writer->mapping) munmap(writer->mapping, writer->capacity);
    writer->mapping = NULL;
}

/* Passing the limit would raise SIGXFSZ in the job. */
static bool is_within_size_limit(off_t end) {
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) != 0 || (rlim_t)end <= limit.rlim_cur;
}

/* The first chunk shares its region of the file with the header, so that every region starts on a page. */
static bool begin_chunk(struct trace_writer *writer) {
    if (writer->error) return false;
    unmap_chunk(writer);
    size_t start = writer->capacity ? 0 : sizeof(struct trace_header);
    writer->offset += (off_t)writer->capacity;
    size_t size = writer->offset < LARGEST_CHUNK ? FIRST_CHUNK : LARGEST_CHUNK;
    if (!is_within_size_limit(writer->offset + (off_t)size)) return fail(writer, EFBIG);
    if (!check_descriptor(writer)) return false;

    uint32_t payload = (uint32_t)(size - start - sizeof(struct trace_chunk));
    struct trace_chunk chunk = {TRACE_CHUNK_MAGIC, CODEC_RAW, payload, payload, writer->time, writer->thread};
    if (!write_at(writer, &chunk, sizeof chunk, writer->offset + (off_t)start)) return false;
    if (writer->mapped) {
        /* Without reserved blocks, a store on a full disk would kill the job. Plain writes only fail. */
        void *mapping = fallocate(writer->fd, 0, writer->offset, (off_t)size) == 0
                            ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, writer->fd, writer->offset)
                            : MAP_FAILED;
        writer->mapping = mapping == MAP_FAILED ? NULL : mapping;
    }
    writer->capacity = size;
    writer->used = start + sizeof chunk;
    return true;
}

static bool make_room(struct trace_writer *writer, size_t size) {
    return writer->used + size <= writer->capacity || begin_chunk(writer);
}

/* In a mapping the type is stored last: until then a reader sees the end of the trace. */
static void publish(struct trace_writer *writer, uint8_t *record, enum record_type type, const uint8_t *end) {
    __atomic_store_n(record, (uint8_t)type, __ATOMIC_RELEASE);
    size_t size = (size_t)(end - record);
    if (writer->mapping ||
        (check_descriptor(writer) && write_at(writer, record, size, writer->offset + (off_t)writer->used)))
        writer->used += size;
}

void trace_write_fields(struct trace_writer *writer, enum record_type type, const void *fields, size_t size) {
    if (!make_room(writer, MAX_FIELDS_RECORD)) return;
    const uint64_t *field = fields;
    size_t count = size / sizeof *field;
    while (count && !field[count - 1]) count--;

    uint8_t buffer[MAX_FIELDS_RECORD];
    uint8_t *record = writer->mapping ? writer->mapping + writer->used : buffer, *end = record + 2;
    for (size_t i = 0; i < count; i++) end = varint_put(end, field[i]);
    record[1] = (uint8_t)(end - record - 2);
    publish(writer, record, type, end);
}

void trace_write_string(struct trace_writer *writer, const char *text, size_t length) {
    uint8_t buffer[1 + VARINT_MAX_BYTES + TRACE_MAX_TEXT];
    if (length > TRACE_MAX_TEXT) length = TRACE_MAX_TEXT;
    if (!make_room(writer, 1 + VARINT_MAX_BYTES + length)) return;
    uint8_t *record = writer->mapping ? writer->mapping + writer->used : buffer;
    publish(writer, record, RECORD_STRING, mempcpy(varint_put(record + 1, length), text, length));
}

void trace_write_context(struct trace_writer *writer, uint64_t time, uint64_t thread) {
    if (time > writer->time) {
        trace_write_fields(writer, RECORD_TIME, &(struct time_record){time - writer->time}, sizeof(struct time_record));
        writer->time = time;
    }
    if (thread != writer->thread) {
        trace_write_fields(writer, RECORD_THREAD, &(struct thread_record){thread}, sizeof(struct thread_record));
        writer->thread = thread;
    }
}

bool trace_writer_open(struct trace_writer *writer, const char *folder, const struct trace_header *header,
                       enum write_mode mode) {
    *writer = (struct trace_writer){.fd = -1, .time = header->start_time};
    if (!is_within_size_limit(FIRST_CHUNK)) return fail(writer, EFBIG);
    for (unsigned number = 0; writer->fd < 0; number++) {
        if (!trace_path(writer->path, folder, (pid_t)header->pid, number)) return fail(writer, errno);
        writer->fd = open(writer->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (writer->fd < 0 && errno != EEXIST && errno != EINTR) return fail(writer, errno);
    }
    if (writer->fd <= STDERR_FILENO) { /* the job closed a standard stream, and may still write to its number */
        int standard = writer->fd;
        writer->fd = fcntl(standard, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        close(standard);
    }
    struct stat status;
    if (fstat(writer->fd, &status) != 0) return fail(writer, errno);
    writer->file_system = status.st_dev;
    writer->inode = status.st_ino;
    writer->mapped = mode == WRITE_MAPPED || (mode == WRITE_AUTO && is_safe_to_map(writer->fd));
    return write_at(writer, header, sizeof *header, 0) && begin_chunk(writer);
}

void trace_writer_close(struct trace_writer *writer) {
    struct stat status;
    unmap_chunk(writer);
    if (is_our_file(writer, &status)) close(writer->fd);
    writer->fd = -1;
    fail(writer, EBADF);
}
