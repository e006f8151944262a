#include "trace/slots.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static uint8_t zeros[TRACE_SLOT]; /* not const, which would put it in the library's file */
const uint8_t *const empty_slot = zeros;

bool write_fully(int fd, const void *bytes, size_t size, off_t offset) {
    /* The job may lower its file size limit at any time, and a write that begins past it raises SIGXFSZ. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && (rlim_t)offset + size > limit.rlim_cur) {
        errno = EFBIG;
        return false;
    }
    while (size) {
        ssize_t written = pwrite(fd, bytes, size, offset);
        if (written < 0 && errno == EINTR) continue;
        if (written == 0) errno = EIO;
        if (written <= 0) return false;
        bytes = (const char *)bytes + written;
        size -= (size_t)written;
        offset += written;
    }
    return true;
}

bool write_records(int fd, const uint8_t *records, size_t size, off_t offset) {
    enum { SMALLEST_PAGE = 4096 };
    if ((size_t)offset % SMALLEST_PAGE + size <= SMALLEST_PAGE) return write_fully(fd, records, size, offset);
    return write_fully(fd, records + 1, size - 1, offset + 1) && write_fully(fd, records, 1, offset);
}

/* O_APPEND gives two processes different places with no lock. Passing the size limit must not end the job. */
static ssize_t append_zeros(int fd, size_t size, off_t *end) {
    sigset_t too_large, before;
    sigemptyset(&too_large);
    sigaddset(&too_large, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &too_large, &before);
    ssize_t written = fcntl(fd, F_SETFL, O_APPEND) == 0 ? TEMP_FAILURE_RETRY(write(fd, zeros, size)) : -1;
    int error = written == 0 ? EIO : errno;
    if (written < 0 && error == EFBIG) sigtimedwait(&too_large, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    fcntl(fd, F_SETFL, 0);
    *end = lseek(fd, 0, SEEK_CUR);
    errno = error;
    return written > 0 && *end >= 0 ? written : -1;
}

bool fill_last_slot(int fd, off_t file_size) {
    while (file_size % TRACE_SLOT)
        if (append_zeros(fd, TRACE_SLOT - file_size % TRACE_SLOT, &file_size) < 0) return false;
    return true;
}

bool append_slot(int fd, uint64_t *slot) {
    for (off_t end;;) {
        ssize_t written = append_zeros(fd, TRACE_SLOT, &end);
        /* A write that was cut short, ours or an earlier one, leaves a slot that nobody uses. */
        if (written < 0 || !fill_last_slot(fd, end)) return false;
        *slot = (uint64_t)end / TRACE_SLOT - 1;
        if (written == TRACE_SLOT && end % TRACE_SLOT == 0) return true;
    }
}

bool holds_trace(int fd) {
    char magic[sizeof TRACE_MAGIC - 1];
    ssize_t size = TEMP_FAILURE_RETRY(pread(fd, magic, sizeof magic, 0));
    if (size >= 0) errno = TRACE_OVERWRITTEN;
    return size == sizeof magic && memcmp(magic, TRACE_MAGIC, sizeof magic) == 0;
}

const char *why_writing_failed(int error) {
    return error == TRACE_OVERWRITTEN ? "another program has cut it short or overwritten it" : strerror(error);
}

bool read_slot_header(int fd, off_t offset, struct slot_header *header) {
    return pread(fd, header, sizeof *header, offset) == sizeof *header && header->magic == TRACE_SLOT_MAGIC;
}
