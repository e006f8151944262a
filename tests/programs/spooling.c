/* Each line of stdin is a number of blocks to make and free, or "fork". It answers with its events so far. */
#include "bare_job.h"
#include "torch_hooks.h"

#include <signal.h>
#include <sys/prctl.h>

static CUdeviceptr segment;
static unsigned long events;

static void make_blocks(int count) {
    for (int64_t size = 512; count--; size = size % MIB + 512, events += 2) {
        report_usage((void *)segment, size, 0, 0, FIRST_GPU);
        report_usage((void *)segment, -size, 0, 0, FIRST_GPU);
    }
}

int main(void) {
    segment = allocate(2 * MIB);
    events++;
    for (char line[32]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        if (line[0] == 'f' && !fork()) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            pause();
            _exit(0);
        }
        make_blocks(atoi(line));
        printf("%lu\n", events);
    }
    return 0;
}
