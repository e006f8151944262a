/* PyTorch keeps a collective's tensors until its watchdog, which looks every 100 ms, has seen it end. It lets go of
 * them at the collective after that. A real step outlasts the wait, and a simulated one does not, so DDP would still
 * hold its first bucket while it builds the next ones. We therefore pause where a real job would have been computing.
 */
#include <time.h>

#include "sim/libraries/nccl.h"
#include "sim/probe/probe.h"

#define LARGE_BUFFER (8 * MEBIBYTE)

enum { REMEMBERED = 1024, MOST_PAUSES = 16, THREE_LOOKS_NS = 330000000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* An address that comes again is a lasting buffer's, or else was let go of in time. */
static bool is_new(const void *buffer) {
    static const void *seen[REMEMBERED];
    static size_t count;
    for (size_t i = 0; i < smaller(count, REMEMBERED); i++)
        if (seen[i] == buffer) return false;
    seen[count++ % REMEMBERED] = buffer;
    return true;
}

/* The backward pass has its own thread, so another thread or another optimizer step means that time has passed. */
void nccl_keep_pace(const void *buffer, size_t bytes) {
    static struct {
        bool is_held;
        pthread_t thread;
        int step;
    } last;
    static int pauses;
    int step = vramtrace_probe_optimizer_steps ? vramtrace_probe_optimizer_steps() : 0;
    pthread_mutex_lock(&lock);
    bool pauses_now =
        last.is_held && (!pthread_equal(last.thread, pthread_self()) || last.step != step) && pauses < MOST_PAUSES;
    pauses += pauses_now;
    last.is_held = (last.is_held && !pauses_now) || (bytes >= LARGE_BUFFER && is_new(buffer));
    last.thread = pthread_self();
    last.step = step;
    pthread_mutex_unlock(&lock);
    if (pauses_now) nanosleep(&(struct timespec){.tv_nsec = THREE_LOOKS_NS}, NULL);
}
