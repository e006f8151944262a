/* A copy of the process that the job cannot notice: no fork handler runs, no signal is sent, and it is nobody's child.
 * It ends itself before it takes much RAM, and when the job ends. */
#ifndef VRAMTRACE_RECORD_CENSUS_COPY_H
#define VRAMTRACE_RECORD_CENSUS_COPY_H

#include "record/census/search.h"

#include <pthread.h>

/* The copy and the job share this. */
struct exchange {
    _Atomic enum census_state state; /* CENSUS_BEGUN until the copy is done */
    atomic_bool is_stuck;
    _Atomic uint64_t ticks;
    pthread_mutex_t wanted; /* held by the job's thread, and so let go by the kernel however the job ends */
    _Atomic uint64_t most_bytes, faults_of_job;
    struct allowance allowance;
    struct findings findings;
};

struct copy {
    struct search search;
    struct exchange *exchange;
    pid_t child; /* only in a job that adopts orphans, where it must be reaped */
    uint64_t ticks_seen, ticks_seen_at, room_seen_at;
    struct {
        void **slot, *replacement;
    } patches[32];
    size_t patch_count;
};

/* Calls the loader, so it comes before the GIL is taken. One thread makes all these calls. */
bool prepare_copy(struct copy *);

/* With the GIL. */
bool start_copy(struct copy *);

/* To be called every few milliseconds, until it no longer returns CENSUS_BEGUN. A job that is ending can spare more. */
enum census_state tend_copy(struct copy *, bool is_job_ending);

/* After prepare_copy has succeeded. */
void end_copy(struct copy *);

#endif
