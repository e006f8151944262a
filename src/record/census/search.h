/* Runs the search itself, which is in Python, in this process: the job's own, or a copy of it. */
#ifndef VRAMTRACE_RECORD_CENSUS_SEARCH_H
#define VRAMTRACE_RECORD_CENSUS_SEARCH_H

#include "record/python/api.h"
#include "trace/format.h"

#include <stdatomic.h>

/* These two are also in census_main.py. */
enum occasion { AT_FAILURE, AS_THREAD_ENDS, AS_JOB_ENDS };

struct allowance {
    _Atomic int64_t spare_bytes; /* of host RAM */
    _Atomic int64_t is_job_ending;
};

struct findings {
    size_t length;
    char bytes[8 << 20]; /* as census_main.py lays them out */
};

struct search {
    const struct python_api *python;
    enum occasion occasion;
    uint64_t thread;    /* pthread_self of the one that failed */
    uint64_t code;      /* that it was running */
    void *exception;    /* that is ending the job or the thread, if it is not to be found in sys */
    bool needs_failure; /* the search is worth making only if that exception is the failure's */
    const struct allowance *allowance;
};

/* With the GIL. False if it failed, or if the exception is not about the failure. It leaves no error set. */
bool run_search(const struct search *, struct findings *);

#endif
