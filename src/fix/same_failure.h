/* Whether a twin failed as its recording did. */
#ifndef VRAMTRACE_FIX_SAME_FAILURE_H
#define VRAMTRACE_FIX_SAME_FAILURE_H

#include "diagnose/report.h"

struct failed_request {
    const struct site *site; /* NULL if no request failed */
    uint64_t bytes;          /* zero if the call did not say */
    uint64_t step;           /* zero outside any loop */
};

struct failure_likeness {
    struct failed_request recorded, twins;
    bool is_same_request, is_same_line;
};

/* The reports must outlive it. */
struct failure_likeness compare_failures(const struct report *recorded, const struct report *twins);

static inline bool is_same_failure(const struct failure_likeness *likeness) {
    return likeness->is_same_request && likeness->is_same_line;
}

/* New sentences, or NULL if the recording has no failed request. */
char *describe_likeness(const struct failure_likeness *);

#endif
