#include "trace/writer.h"

#include "trace/file_system.h"
#include "trace/row.h"
#include "trace/slots.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

int (*on_trace_growth)(struct trace_writer *);
void (*on_trace_chunk)(const struct trace_writer *);
bool (*may_map_trace)(void);

static bool fail(struct trace_writer *writer, int error) {
    writer->error = error;
    writer->used = writer->capacity = 0;
    return false;
}

/* Not fstat, which asks for the file's times, and so makes NFS send all that was written and wait for the server. */
static bool identify(int fd, struct statx *status) {
    return statx(fd, "", AT_EMPTY_PATH, STATX_INO | STATX_NLINK, status) == 0;
}

static dev_t device_of(const struct statx *status) { return makedev(status->stx_dev_major, status->stx_dev_minor); }

static bool is_our_file(const struct trace_writer *writer, struct statx *status) {
    return identify(writer->fd, status) && device_of(status) == writer->file_system && status->stx_ino == writer->inode;
}

/* The job may have closed our descriptor, and its number may now be one of the job's own files. */
static bool check_descriptor(struct trace_writer *writer) {
    struct statx status;
    if (!is_our_file(writer, &status)) {
        writer->fd = open(writer->path, O_RDWR | O_CLOEXEC);
        if (writer->fd < 0) return fail(writer, errno);
        if (!is_our_file(writer, &status)) {
            close(writer->fd);
            return fail(writer, ENOENT);
        }
    }
    return status.stx_nlink > 0 || fail(writer, ENOENT);
}

static bool write_at(struct trace_writer *writer, const void *bytes, size_t size, off_t offset) {
    return write_fully(writer->fd, bytes, size, offset) || fail(writer, errno);
}

static void unmap_chunk(struct trace_writer *writer) {
    if (writer->mapping && !writer->is_spooling) munmap(writer->mapping, TRACE_SLOT);
    writer->mapping = NULL;
    writer->is_spooling = false;
}

static void map_chunk(struct trace_writer *writer) {
    enum { POPULATE_WRITE = 23 }; /* from Linux 5.14: one call instead of a fault for each page */
    void *mapping = mmap(NULL, TRACE_SLOT, PROT_READ | PROT_WRITE, MAP_SHARED, writer->fd, slot_start(writer->slot));
    if (mapping == MAP_FAILED) return;
    madvise(mapping, TRACE_SLOT, POPULATE_WRITE);
    writer->mapping = mapping;
}

static void spool_chunk(struct trace_writer *writer) {
    struct spool *spool = writer->spool;
    spool->slot = 0;
    memset(spool->bytes, 0, sizeof spool->bytes);
    spool->written = writer->used;
    spool->slot = writer->slot;
    writer->mapping = spool->bytes;
    writer->is_spooling = true;
}

static __attribute__((noinline)) bool write_plainly(struct trace_writer *writer, const uint8_t *records, size_t size,
                                                    size_t at) {
    return check_descriptor(writer) &&
           (write_records(writer->fd, records, size, slot_start(writer->slot) + (off_t)at) || fail(writer, errno));
}

void trace_writer_flush(struct trace_writer *writer) {
    size_t from = writer->is_spooling ? writer->spool->written : writer->used;
    if (from < writer->used && write_plainly(writer, writer->mapping + from, writer->used - from, from))
        writer->spool->written = writer->used;
}

void trace_writer_settle(struct trace_writer *writer) {
    trace_writer_flush(writer);
    uint8_t tail[MAX_ROW];
    size_t count = writer->used < sizeof tail ? writer->used : sizeof tail, start = writer->used - count;
    if (writer->error || !check_descriptor(writer) || !holds_trace(writer->fd) ||
        pread(writer->fd, tail, count, slot_start(writer->slot) + (off_t)start) != (ssize_t)count)
        return;
    while (count && !tail[count - 1]) count--;
    struct trace_reach reach = {writer->chunks - 1, start + count - 1};
    if (count) write_fully(writer->fd, &reach, sizeof reach, offsetof(struct trace_header, reach));
}

/* Passing the limit would raise SIGXFSZ in the job. */
static bool is_within_size_limit(uint64_t slot) {
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) != 0 || (rlim_t)slot_start(slot + 1) <= limit.rlim_cur;
}

/* The queue's last slot stays in it, so that the compactor always has one to link the next to. Zero if there is none.
 */
static uint64_t take_free_slot(struct trace_writer *writer) {
    uint64_t *head = &writer->free_slot;
    if (!*head && pread(writer->fd, head, sizeof *head, offsetof(struct trace_header, first_free)) < 0) return 0;
    struct slot_header header;
    if (!*head || !read_slot_header(writer->fd, slot_start(*head), &header) || !header.next) return 0;
    uint64_t slot = *head;
    *head = header.next;
    return slot;
}

static off_t header_offset(uint64_t slot) { return slot ? slot_start(slot) : (off_t)sizeof(struct trace_header); }

static bool begin_chunk_in(struct trace_writer *writer, uint64_t slot) {
    if (!is_within_size_limit(slot) || !is_within_size_limit(writer->slot)) return fail(writer, EFBIG);
    struct slot_header header = {.magic = TRACE_SLOT_MAGIC,
                                 .kind = SLOT_CHUNK,
                                 .first = writer->chunks,
                                 .end = writer->chunks + 1,
                                 .time = writer->time,
                                 .thread = writer->thread};
    if (!write_at(writer, &header, sizeof header, header_offset(slot))) return false;
    off_t link = header_offset(writer->slot) + (off_t)offsetof(struct slot_header, next);
    if (slot && !write_at(writer, &slot, sizeof slot, link)) return false;
    writer->slot = slot;
    writer->chunks++;
    writer->capacity = TRACE_SLOT;
    writer->used = (size_t)(header_offset(slot) - slot_start(slot)) + sizeof header;
    if (writer->mapped && (!may_map_trace || may_map_trace()))
        map_chunk(writer);
    else if (writer->spool && is_spool_shared(writer->spool))
        spool_chunk(writer);
    return true;
}

static __attribute__((noinline)) bool begin_chunk(struct trace_writer *writer) {
    trace_writer_flush(writer);
    if (writer->error) return false;
    unmap_chunk(writer);
    if (!check_descriptor(writer)) return false;
    if (!holds_trace(writer->fd)) return fail(writer, errno);
    if (on_trace_chunk) on_trace_chunk(writer);
    uint64_t slot = take_free_slot(writer);
    if (slot) return begin_chunk_in(writer, slot);
    int error = on_trace_growth ? on_trace_growth(writer) : 0;
    if (error) return fail(writer, error);
    return append_slot(writer->fd, &slot) ? begin_chunk_in(writer, slot) : fail(writer, errno);
}

static bool make_room(struct trace_writer *writer, size_t size) {
    return writer->used + size <= writer->capacity || begin_chunk(writer);
}

/* What comes by the thousand, and nobody is waiting to read. The clock's records bound how long it waits. */
static bool can_wait(enum record_type type) {
    return type >= RECORD_QUICK_BLOCK || class_of(type) == CLASS_DEFINITION || type == RECORD_THREAD ||
           (type >= RECORD_BLOCK && type <= RECORD_NODE_RUN);
}

/* The type is stored last: until then a reader sees the end of the trace. */
static void publish(struct trace_writer *writer, uint8_t *record, enum record_type type, const uint8_t *end) {
    __atomic_store_n(record, (uint8_t)type, __ATOMIC_RELEASE);
    size_t size = (size_t)(end - record);
    if (writer->mapping || write_plainly(writer, record, size, writer->used)) writer->used += size;
    if (writer->is_spooling && !can_wait(type)) trace_writer_flush(writer);
}

void trace_write_fields(struct trace_writer *writer, enum record_type type, const void *fields, size_t size) {
    if (!make_room(writer, MAX_ROW)) return;
    uint8_t buffer[MAX_ROW];
    uint8_t *record = writer->mapping ? writer->mapping + writer->used : buffer;
    const uint8_t *end = put_record(record, &type, fields, size);
    publish(writer, record, type, end);
    if (type == RECORD_FAILURE) trace_writer_settle(writer);
}

void trace_write_string(struct trace_writer *writer, const char *text, size_t length) {
    uint8_t buffer[MAX_TEXT_RECORD];
    struct string_record rest = {text, length};
    for (enum record_type type = RECORD_PART; type == RECORD_PART;) {
        if (!make_room(writer, rest.length < TRACE_MAX_TEXT ? 1 + VARINT_MAX_BYTES + rest.length : sizeof buffer))
            return;
        uint8_t *record = writer->mapping ? writer->mapping + writer->used : buffer;
        const uint8_t *end = put_text(record, &type, &rest);
        publish(writer, record, type, end);
    }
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
    if (!is_within_size_limit(0)) return fail(writer, EFBIG);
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
    struct statx status;
    if (!identify(writer->fd, &status)) return fail(writer, errno);
    writer->file_system = device_of(&status);
    writer->inode = status.stx_ino;
    enum file_system_kind kind = file_system_kind_of(writer->fd);
    writer->mapped = mode == WRITE_MAPPED || (mode == WRITE_AUTO && kind == FILE_SYSTEM_MAPPABLE);
    writer->may_spool = mode == WRITE_AUTO && kind == FILE_SYSTEM_NETWORK;
    if (!write_at(writer, header, sizeof *header, 0)) return false;
    return fill_last_slot(writer->fd, sizeof *header) ? begin_chunk_in(writer, 0) : fail(writer, errno);
}

void trace_writer_close(struct trace_writer *writer) {
    struct statx status;
    unmap_chunk(writer);
    if (writer->spool) shmdt(writer->spool);
    writer->spool = NULL;
    if (is_our_file(writer, &status)) close(writer->fd);
    writer->fd = -1;
    fail(writer, EBADF);
}
