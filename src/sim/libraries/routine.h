/* The entry points that cuBLAS, cuSOLVER and cuSPARSE have in common. Each declares only the arguments that it reads.
 * The macros use the `codes` of the file that they are in. */
#ifndef VRAMTRACE_SIM_LIBRARIES_ROUTINE_H
#define VRAMTRACE_SIM_LIBRARIES_ROUTINE_H

#include "sim/libraries/library.h"

struct status_codes {
    int not_initialized, alloc_failed, invalid_value, execution_failed;
};

int routine_open(const struct status_codes *, enum library, struct handle **);
int routine_launch(const struct status_codes *, const char *name, void *stream);
int routine_run(const struct status_codes *, const char *name, const struct handle *);

#define ENTER(handle) \
    INJECT();         \
    if (!(handle)) return codes.not_initialized

#define REQUIRE(condition) \
    if (!(condition)) return codes.invalid_value

#define HANDLE(create, destroy, library)              \
    CALL(create, struct handle **handle) {            \
        INJECT();                                     \
        return routine_open(&codes, library, handle); \
    }                                                 \
    CALL(destroy, struct handle *handle) {            \
        ENTER(handle);                                \
        handle_close(handle);                         \
        return OK;                                    \
    }

#define SETTING(setter, getter, type, field)           \
    CALL(setter, struct handle *handle, type value) {  \
        ENTER(handle);                                 \
        handle->field = value;                         \
        return OK;                                     \
    }                                                  \
    CALL(getter, struct handle *handle, type *value) { \
        ENTER(handle);                                 \
        REQUIRE(value);                                \
        *value = handle->field;                        \
        return OK;                                     \
    }

#define DESTROY(name)          \
    CALL(name, void *object) { \
        ENTER(object);         \
        free(object);          \
        return OK;             \
    }

/* A descriptor that says how to compute, which does not matter here. */
#define DESCRIPTOR(create, destroy)      \
    CALL(create, void **descriptor) {    \
        INJECT();                        \
        REQUIRE(descriptor);             \
        *descriptor = sim_allocate(512); \
        return OK;                       \
    }                                    \
    DESTROY(destroy)

/* One kernel launch. What it leaves on the card reads as zero, which for an `info` is success. */
#define ROUTINE(name) \
    CALL(name, const struct handle *handle) { return routine_run(&codes, #name, handle); }

/* Arguments that are passed over: a pointer, and one with its step or its leading dimension. */
#define VALUES(x) UNUSED const void *x
#define ARRAY(x) VALUES(x), UNUSED int x##_step

#endif
