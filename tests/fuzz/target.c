#include "target.h"

#include "base/hash.h"
#include "base/memory.h"
#include "confinement.h"
#include "input.h"

#include <err.h>
#include <locale.h>
#include <unistd.h>

void try_input(const char *folder, const uint8_t *data, size_t size, enum effort effort, FILE *output) {
    confine_to(folder);
    unpack_input(folder, data, size);
    char *first = unpacked_path(folder, 0, data, size);
    read_traces(folder, first, effort, output);
    free(first);
}

static char *scratch;

static void remove_scratch(void) {
    remove_traces(scratch);
    rmdir(scratch);
}

/* The slow readers get only some inputs, chosen by content so that a finding can be repeated. */
static enum effort choose_effort(const uint8_t *data, size_t size) {
    if (getenv("FUZZ_DECODERS_ONLY")) return EFFORT_RECORDS;
    uint64_t hash = hash_bytes(data, size);
    return hash % 128 == 0  ? EFFORT_SEARCH
           : hash % 16 == 0 ? EFFORT_COMMANDS
           : hash % 4 == 0  ? EFFORT_REPORT
                            : EFFORT_VERDICT;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static FILE *nowhere;
    if (!scratch) {
        setlocale(LC_CTYPE, "C.UTF-8");
        nowhere = fopencookie(NULL, "w", (cookie_io_functions_t){0});
        scratch = format_text("%s/vramtrace-fuzz-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
        if (!mkdtemp(scratch)) err(2, "cannot make %s", scratch);
        atexit(remove_scratch);
    }
    try_input(scratch, data, size, choose_effort(data, size), nowhere);
    return 0;
}
