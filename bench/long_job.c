/* Calls PyTorch's hooks as a training job with dynamic shapes would, a hundred times as fast. Each line of stdin is
 * "EVENTS THREADS", answered with their wall and CPU seconds, or "fail". */
#include "base/hash.h"
#include "base/size.h"
#include "stand_in.h"
#include "vramtrace.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { SITE_BITS = 9, BLOCKS = 1 << SITE_BITS, DEPTH = 24, MAX_THREADS = 8, LONGEST = 512, ROUNDING = 512 };
#define SEGMENT (2 * GIB)
#define GPU ((torch_device){1, 0})
#define KEEP_FRAME() __asm__ volatile("")

struct worker {
    _Alignas(128) pthread_t thread; /* so that workers share no cache line */
    char *segment;
    uint64_t allocated, steps, steps_done;
};

static struct worker workers[MAX_THREADS];

/* Each site's bits choose its path, so that every site has a native stack of its own. */
// NOLINTNEXTLINE(misc-no-recursion)
static __attribute__((noinline)) void allocate(struct worker *worker, uint64_t size, unsigned site, unsigned depth) {
    if (!depth) {
        report_usage(worker->segment + worker->allocated, (int64_t)size, worker->allocated + size, SEGMENT, GPU);
        KEEP_FRAME();
    } else if (site & 1) {
        allocate(worker, size, site / 2, depth - 1);
        __asm__ volatile("nop");
    } else {
        allocate(worker, size, site / 2, depth - 1);
        KEEP_FRAME();
    }
}

static uint64_t size_of(unsigned site, uint64_t step) {
    return (1 + site % 8) * (1 + hash_mix(0, step) % LONGEST) * ROUNDING;
}

/* The scheduler would leave two new threads on one core for most of a short run. */
static void take_own_core(size_t number) {
    cpu_set_t allowed, own;
    if (sched_getaffinity(getpid(), sizeof allowed, &allowed) != 0) abort();
    number %= (size_t)CPU_COUNT(&allowed);
    CPU_ZERO(&own);
    for (int cpu = 0; !CPU_COUNT(&own); cpu++)
        if (CPU_ISSET(cpu, &allowed) && !number--) CPU_SET(cpu, &own);
    sched_setaffinity(0, sizeof own, &own);
}

static void *train(void *data) {
    struct worker *worker = data;
    take_own_core((size_t)(worker - workers));
    for (uint64_t end = worker->steps_done + worker->steps; worker->steps_done < end; worker->steps_done++) {
        if (worker == workers) vramtrace_step();
        for (unsigned site = 0; site < BLOCKS; site++) {
            allocate(worker, size_of(site, worker->steps_done), site, DEPTH);
            worker->allocated += size_of(site, worker->steps_done);
        }
        for (unsigned site = BLOCKS; site--;) {
            uint64_t size = size_of(site, worker->steps_done);
            worker->allocated -= size;
            report_usage(worker->segment + worker->allocated, -(int64_t)size, worker->allocated, SEGMENT, GPU);
        }
    }
    return NULL;
}

static double seconds_on(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void run(uint64_t events, uint64_t threads) {
    double start = seconds_on(CLOCK_MONOTONIC), cpu_start = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
    for (struct worker *worker = workers; worker < workers + threads; worker++) {
        if (!worker->segment) worker->segment = take_segment(SEGMENT);
        worker->steps = events / threads / 2 / BLOCKS;
        if (pthread_create(&worker->thread, NULL, train, worker)) abort();
    }
    for (struct worker *worker = workers; worker < workers + threads; worker++) pthread_join(worker->thread, NULL);
    printf("%f %f\n", seconds_on(CLOCK_MONOTONIC) - start, seconds_on(CLOCK_PROCESS_CPUTIME_ID) - cpu_start);
}

int main(void) {
    setlinebuf(stdout);
    printf("%d\n", getpid());
    for (char line[64], *rest; fgets(line, sizeof line, stdin);) {
        uint64_t events = strtoull(line, &rest, 10), threads = strtoull(rest, NULL, 10);
        if (threads > MAX_THREADS) return 2;
        if (threads)
            run(events, threads);
        else
            report_failure(23 * GIB, 0, SEGMENT, GPU);
    }
    return 0;
}
