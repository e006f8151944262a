/* Counts the calling thread's instructions exactly, by x86's trap flag. Virtual machines seldom have hardware
 * counters, and valgrind takes minutes to import PyTorch. */
#include <signal.h>
#include <stdint.h>

enum { TRAP_FLAG = 0x100 };

static volatile uint64_t count;

static void count_one(int signal) {
    (void)signal;
    count++;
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
