#include "input.h"

#include "base/memory.h"
#include "base/system.h"
#include "trace/header.h"

#include <err.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define ZEROS "\xffNULS"

enum { MAX_TRACES = 4, MARK_SIZE = sizeof ZEROS - 1, COUNT_SIZE = 3, MAX_ZEROS = 32 << 20 };

char *unpacked_path(const char *folder, int number, const uint8_t *data, size_t size) {
    bool is_pickle = size && data[0] && strchr("\x80(}]", data[0]);
    return format_text("%s/%d.%s", folder, number, is_pickle ? "pickle" : "vramtrace");
}

void remove_traces(const char *folder) {
    for (int number = 0; number <= MAX_TRACES; number++) {
        char *path = number < MAX_TRACES ? unpacked_path(folder, number, NULL, 0) : format_text("%s/0.pickle", folder);
        unlink(path);
        free(path);
    }
}

static void write_expanded(int fd, const uint8_t *at, const uint8_t *end) {
    off_t size = 0;
    for (size_t zeros_left = MAX_ZEROS; at < end;) {
        const uint8_t *mark = memmem(at, (size_t)(end - at), ZEROS, MARK_SIZE);
        if (!mark || end - mark < MARK_SIZE + COUNT_SIZE) mark = end;
        if (pwrite(fd, at, (size_t)(mark - at), size) != mark - at) err(2, "cannot write a trace");
        size += mark - at;
        if (mark == end) break;
        size_t zeros = 0;
        memcpy(&zeros, mark + MARK_SIZE, COUNT_SIZE);
        zeros = MINIMUM(zeros, zeros_left);
        zeros_left -= zeros;
        size += (off_t)zeros;
        at = mark + MARK_SIZE + COUNT_SIZE;
    }
    if (ftruncate(fd, size) != 0) err(2, "cannot write a trace");
}

/* Seeds were recorded here, and the fuzzer can learn both values from comparisons. */
static void make_foreign(int fd) {
    struct trace_header header = {0};
    char host[sizeof header.host] = "";
    gethostname(host, sizeof host - 1);
    ssize_t size = pread(fd, &header, sizeof header, 0);
    if (memcmp(header.magic, TRACE_MAGIC, sizeof header.magic) != 0) return;
    if (header.pid_space == pid_space()) header.pid_space++;
    if (header.own_pid_space == pid_space()) header.own_pid_space++;
    if (strncmp(header.host, host, sizeof host - 1) == 0) header.host[0] ^= 1;
    if (size < 0 || pwrite(fd, &header, (size_t)size, 0) != size) err(2, "cannot write a trace");
}

void unpack_input(const char *folder, const uint8_t *data, size_t size) {
    remove_traces(folder);
    const uint8_t *end = data + size;
    for (int number = 0; number < MAX_TRACES && data < end; number++) {
        const uint8_t *next = memmem(data + 1, (size_t)(end - data - 1), TRACE_MAGIC, sizeof TRACE_MAGIC - 1);
        if (!next || number == MAX_TRACES - 1) next = end;
        char *path = unpacked_path(folder, number, data, (size_t)(next - data));
        int fd = open(path, O_RDWR | O_CREAT | O_EXCL, 0600);
        if (fd < 0) err(2, "cannot write %s", path);
        write_expanded(fd, data, next);
        make_foreign(fd);
        close(fd);
        free(path);
        data = next;
    }
}
