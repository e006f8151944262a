/* The calling thread's native stack. */
#ifndef VRAMTRACE_RECORD_NATIVE_STACK_H
#define VRAMTRACE_RECORD_NATIVE_STACK_H

#include "trace/format.h"

struct native_stack {
    void *frames[TRACE_MAX_DEPTH]; /* innermost first, without our own */
    unsigned depth;
    uint64_t hash;
};

/* Both take the loader's lock, so the trace's must not be held. */
void native_stack_capture(struct native_stack *);
uint32_t native_stack_define(const struct native_stack *);

void native_stacks_forget(void);

#endif
