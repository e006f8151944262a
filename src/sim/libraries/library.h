/* What the stand-ins for cuBLAS, cuDNN and NCCL share. They are preloaded in front of the real libraries, which still
 * answer the calls that need no GPU, such as versions and error strings. */
#ifndef VRAMTRACE_SIM_LIBRARY_H
#define VRAMTRACE_SIM_LIBRARY_H

#include "sim/common/client.h"

#define INJECT() TRY(sim_injected(__func__))

/* A setting that changes nothing about memory. */
#define IGNORED_CALL(name) \
    CALL(name, void) { return sim_injected(#name); }

static const struct driver *const cu = &legacy_driver;

/* A cuBLAS or cuDNN handle. */
struct handle {
    /* A call that we do not replace reaches the real library, which reads zeros as a handle that is not set up. */
    char zeros[64 << 10];
    void *stream;
    int pointer_mode, math_mode;
};

/* Returns a CUDA status. Creating a handle creates the context, which can run out of memory. */
int handle_create(struct handle **handle);

/* Launches the named kernel of a library, and returns a CUDA status. If it `spares_values`, the caller does its
 * writes itself and the rest of the device stays readable. */
int library_launch(const char *name, void *stream, bool spares_values);

#endif
