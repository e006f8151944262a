#include "sim/values/reads.h"

#include "sim/libraries/library.h"

#include <string.h>

static _Thread_local uint64_t expected_count;
static void (*_Atomic watcher)(void);

/* What the thread's next reads of one integer get. Zero ends that. */
EXPORT void vramtrace_sim_expect_count(uint64_t count);
void vramtrace_sim_expect_count(uint64_t count) { expected_count = count; }

EXPORT void vramtrace_sim_watch_reads(void (*function)(void));
void vramtrace_sim_watch_reads(void (*function)(void)) { watcher = function; }

void vramtrace_sim_on_made_up_read(char *to, size_t bytes) {
    void (*tell)(void) = watcher;
    if (expected_count && (bytes == sizeof(uint32_t) || bytes == sizeof(uint64_t)))
        memcpy(to, &expected_count, bytes);
    else if (tell)
        tell();
}

EXPORT int vramtrace_sim_copy(char *to, const char *from, size_t bytes);
int vramtrace_sim_copy(char *to, const char *from, size_t bytes) {
    TRY(client_use_context());
    return cu->private->copy(to, from, bytes);
}
