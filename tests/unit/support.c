#include "support.h"

#include "base/hash.h"
#include "base/memory.h"

#include <ftw.h>
#include <stdio.h>

int make_scratch(void **state) {
    const char *root = getenv("TMPDIR");
    *state = format_text("%s/vramtrace-unit-XXXXXX", root ? root : "/tmp");
    return mkdtemp(*state) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    (void)status, (void)type, (void)place;
    return remove(path);
}

int remove_scratch(void **state) {
    int result = nftw(*state, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return result;
}

struct trace_header sample_header(uint32_t pid) {
    return (struct trace_header){.magic = TRACE_MAGIC,
                                 .version = TRACE_VERSION,
                                 .size = sizeof(struct trace_header),
                                 .launch = 1,
                                 .start_time = TRACE_START_TIME,
                                 .pid = pid,
                                 .host = "host"};
}

void begin_trace(struct trace_writer *writer, const char *folder, uint32_t pid, enum write_mode mode) {
    struct trace_header header = sample_header(pid);
    assert_true(trace_writer_open(writer, folder, &header, mode));
}

uint64_t next_random(uint64_t *seed) { return hash_mix(hash_mix(0, ++*seed), 0); }
