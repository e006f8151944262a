/* A made-up training job with every kind of memory, written to several traces at once. */
#ifndef VRAMTRACE_TESTS_UNIT_LONG_JOB_H
#define VRAMTRACE_TESTS_UNIT_LONG_JOB_H

#include "support.h"

enum { JOB_TRACES = 2, LEAKING_LINE = 7, JOB_LEAK = 4096 };

struct long_job {
    struct trace_writer writers[JOB_TRACES];
    uint64_t seed, step, events, stacks;
    uint64_t spike_step; /* holds far more than any other */
};

void begin_long_job(struct long_job *, const char *const folders[JOB_TRACES], uint64_t spike_step);
void run_step(struct long_job *);
void end_long_job(struct long_job *, bool fails);

#endif
