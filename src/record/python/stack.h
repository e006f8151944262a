/* The calling thread's Python stack. Its frames cannot change under it, so the GIL is not needed. */
#ifndef VRAMTRACE_RECORD_PYTHON_STACK_H
#define VRAMTRACE_RECORD_PYTHON_STACK_H

#include <stdbool.h>
#include <stdint.h>

struct python_position {
    uint64_t hash;    /* of the whole stack; zero if there is none */
    uintptr_t module; /* the innermost torch.nn.Module that is being called */
};

struct python_position python_position(void);

/* The same in half the time, but its hash changes whenever code that was on any stack is freed. */
struct python_position glance_at_python(void);

/* Returns the id of the innermost frame. */
uint32_t python_stack_define(void);

/* Records its version again, for a new trace. */
void describe_python(void);

/* The code object that this thread is running, or zero. */
uintptr_t innermost_python_code(void);

/* From the innermost frame out, until it returns false. */
void visit_python_stack(bool (*visit)(void *context, const char *file, const char *function), void *context);

/* An address inside the interpreter; zero without a Python that we know. */
uintptr_t python_address(void);

typedef void destructor(void *object);

/* Where a type keeps its tp_dealloc. Only for a Python that we know. */
destructor **destructor_of(void *type);

bool is_python_free_threaded(void);

/* Zero without a Python that we know. */
int python_minor_version(void);

#endif
