#include "cli/top_reader.h"

#include "base/hash.h"
#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

enum {
    SHORTEST_REST_MS = 500,
    /* Keeps to a fifth of a core, however long the trace. */
    REST_PER_READING = 4,
};

static struct {
    const struct run_options *options;
    size_t count;
    uint64_t took_ms;
    int pipe[2];
} reader;

struct reading *take_reading(const struct run_options *options, size_t count) {
    struct reading *reading = NEW(struct reading);
    reading->problem = load_overview(&reading->overview, options, count);
    reading->took_ms = excess(wall_clock_ms(), reading->overview.time);
    return reading;
}

void free_reading(struct reading *reading) {
    free_overview(&reading->overview);
    free(reading->problem);
    free(reading);
}

/* Changes when a process joins the run, or an ending is noted late. */
static uint64_t hash_headers(void) {
    uint64_t hash = 0;
    for (size_t i = 0; i < reader.count; i++) {
        struct discovery files;
        free(discover_traces(&files, reader.options[i].path));
        FOR_EACH (trace, files.traces) hash = hash_mix(hash, hash_bytes(&trace->header, sizeof trace->header));
        discovery_free(&files);
    }
    return hash;
}

static void *keep_reading(void *unused) {
    uint64_t headers_read = 0;
    for (bool is_settled = false;;) {
        sleep_ms((unsigned)MAXIMUM(reader.took_ms * REST_PER_READING, SHORTEST_REST_MS));
        uint64_t headers = hash_headers();
        if (is_settled && headers == headers_read) continue;
        headers_read = headers;
        struct reading *reading = take_reading(reader.options, reader.count);
        is_settled = !reading->problem && !reading->overview.is_live;
        reader.took_ms = reading->took_ms;
        if (write(reader.pipe[1], &reading, sizeof reading) < 0) free_reading(reading);
    }
    return unused;
}

int start_reader(const struct run_options *options, size_t count, uint64_t first_took_ms) {
    reader.options = options;
    reader.count = count;
    reader.took_ms = first_took_ms;
    /* Signals must interrupt the thread that waits for keys. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int error = pipe2(reader.pipe, O_CLOEXEC) != 0 ? errno : pthread_create(&thread, NULL, keep_reading, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error ? -error : reader.pipe[0];
}

struct reading *receive_reading(int descriptor) {
    struct reading *reading;
    return read(descriptor, &reading, sizeof reading) == sizeof reading ? reading : NULL;
}
