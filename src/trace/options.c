#include "trace/options.h"

#include "base/size.h"
#include "trace/format.h"

#include <stddef.h>
#include <strings.h>

const char *const stack_mode_names[] = {"auto", "all", "python", "none", NULL};
const char *const write_mode_names[] = {"auto", "mapped", "plain", NULL};

int find_choice(const char *const *names, const char *text) {
    for (int i = 0; names[i]; i++)
        if (strcasecmp(names[i], text) == 0) return i;
    return -1;
}

bool parse_max_size(const char *text, uint64_t *bytes) {
    uint64_t parsed;
    if (!parse_size(text, &parsed) || parsed < MIB) return false;
    *bytes = parsed;
    return true;
}

uint64_t batch_chunks(uint64_t max_size) {
    enum { FEWEST = 4, MOST = 48, BATCHES_IN_THE_LIMIT = 8 };
    uint64_t chunks = max_size / TRACE_SLOT / BATCHES_IN_THE_LIMIT;
    return chunks < FEWEST ? FEWEST : chunks > MOST ? MOST : chunks;
}

uint64_t startup_chunks(uint64_t max_size) {
    uint64_t half = batch_chunks(max_size) / 2;
    return half < MIB / TRACE_SLOT ? half : MIB / TRACE_SLOT;
}
