/* One-time set-up that calls the loader. pthread_once would deadlock when a library's constructor, which holds the
 * loader's lock, waits for a thread that wants it. Here every early thread does the work, and one result is kept. */
#ifndef VRAMTRACE_RECORD_LAZY_H
#define VRAMTRACE_RECORD_LAZY_H

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

struct lazy {
    atomic_bool taken, ready;
};

static inline bool lazy_is_ready(struct lazy *lazy) { return atomic_load_explicit(&lazy->ready, memory_order_acquire); }

/* Returns whether this thread's result was the one kept. */
static inline bool lazy_publish(struct lazy *lazy, void *shared, const void *result, size_t size) {
    if (atomic_exchange(&lazy->taken, true)) {
        while (!lazy->ready) sched_yield();
        return false;
    }
    memcpy(shared, result, size);
    lazy->ready = true;
    return true;
}

#endif
