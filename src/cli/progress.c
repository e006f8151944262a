#include "cli/progress.h"

#include "base/system.h"
#include "trace/reader.h"

#include <stdio.h>
#include <unistd.h>

enum { QUIET_MS = 300, EVERY_MS = 100 };

/* Reading that follows a pause, as when a job has run in between, starts quietly again. */
static void on_progress(uint64_t done, uint64_t total) {
    static uint64_t busy_since, last_call, last_shown;
    static unsigned reading = 1;
    static bool is_shown;
    uint64_t now = wall_clock_ms();
    if (now - last_call > 2 * QUIET_MS) {
        busy_since = now;
        reading = 1;
    }
    last_call = now;
    if (!total) {
        if (is_shown) fprintf(stderr, "\r%50s\r", "");
        reading += is_shown;
        is_shown = false;
    } else if (now - busy_since >= QUIET_MS && now - last_shown >= EVERY_MS) {
        fprintf(stderr, "\rvramtrace: reading, pass %u: %3u%%", reading,
                (unsigned)(100.0 * (double)done / (double)total));
        is_shown = true;
        last_shown = now;
    }
}

void show_progress(void) {
    if (isatty(STDERR_FILENO)) on_trace_progress = on_progress;
}
