/* What was allocated between a note that begins a span and one that ends it, as for one test. */
#ifndef VRAMTRACE_PASSES_SPANS_H
#define VRAMTRACE_PASSES_SPANS_H

#include "passes/process.h"

/* Of what the span itself allocated, on the card that has most of it. Libraries' workspaces are left out: they fall to
 * whichever span comes first, and their size depends on the card. */
struct span_memory {
    uint64_t bytes;
    unsigned device;
    ARRAY(struct span_site {
        const struct site *site;
        unsigned device;
        uint64_t bytes, count;
    })
    sites; /* largest first */
};

struct span {
    uint64_t number;
    struct span_memory peak, kept;
};

struct spans {
    ARRAY(struct span) list; /* those whose events are all in the trace */
};

struct spans read_spans(const struct process *);
void free_spans(struct spans *);

#endif
