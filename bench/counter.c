/* Counts the calling thread's instructions exactly, by x86's trap flag. Virtual machines seldom have hardware
 * counters, and valgrind takes minutes to import PyTorch. */
#include <dlfcn.h>
#include <signal.h>
#include <stdint.h>
#include <time.h>

enum { TRAP_FLAG = 0x100 };

static volatile uint64_t count;

static void count_one(int signal) {
    (void)signal;
    count++;
}

/* When preloaded. Counting is so slow that every event would meet a new tick, where hundreds share one. */
int clock_gettime(clockid_t clock, struct timespec *now) {
    static int (*real)(clockid_t, struct timespec *);
    if (!real) real = dlsym(RTLD_NEXT, "clock_gettime");
    int result = real(clock, now);
    if (clock == CLOCK_MONOTONIC_COARSE) *now = (struct timespec){.tv_sec = 1};
    return result;
}

void start_counting(void) {
    count = 0;
    sigaction(SIGTRAP, &(struct sigaction){.sa_handler = count_one}, 0);
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | TRAP_FLAG);
}

int stop_counting(void) {
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() & ~(uint64_t)TRAP_FLAG);
    return (int)count;
}
