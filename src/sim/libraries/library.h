/* What the stand-ins for cuBLAS, cuDNN and NCCL share. They are preloaded in front of the real libraries, which still
 * answer the calls that need no GPU, such as versions and error strings. */
#ifndef VRAMTRACE_SIM_LIBRARY_H
#define VRAMTRACE_SIM_LIBRARY_H

#include "sim/common/client.h"
#include "sim/common/workspace.h"

#define INJECT() TRY(sim_injected(__func__))

/* A setting that changes nothing about memory. */
#define IGNORED_CALL(name) \
    CALL(name, void) { return sim_injected(#name); }

static const struct driver *const cu = &legacy_driver;

enum library { CUBLAS, CUBLAS_LT, CUDNN, CUFFT, CUSOLVER, CUSPARSE, NCCL, LIBRARY_COUNT };

struct handle {
    /* A call that we do not replace reaches the real library, which reads zeros as a handle that is not set up. */
    char zeros[64 << 10];
    void *stream;
    int pointer_mode, math_mode;
    char *pools[2]; /* on the card, for the library's own use */
};

/* Returns a CUDA status. Creating a handle creates the context, which can run out of memory. */
int handle_open(enum library, struct handle **handle);
void handle_close(struct handle *);

/* For a library with no handle, before each plan. Only the first time costs memory. Returns a CUDA status. */
int library_load(enum library);

/* The size to give the caller, who then allocates it. It is `bytes`, unless a real run has taught a better one. */
size_t workspace_size(const struct workspace *);

/* The same in two steps, where the caller chooses among plans: the size of each, and then the one that runs, each time
 * that it does. Both take the same description. */
size_t workspace_offer(const struct workspace *);
void workspace_ran(const struct workspace *);

/* A workspace's `problem`, from a routine's name and the numbers that matter. */
#define PROBLEM(name, ...) problem_key(name, (const int64_t[]){__VA_ARGS__}, COUNT(((const int64_t[]){__VA_ARGS__})))
uint64_t problem_key(const char *name, const int64_t *numbers, size_t count);

/* Launches the named kernel of a library, and returns a CUDA status. If it `spares_values`, the caller does its
 * writes itself and the rest of the device stays readable. */
int library_launch(const char *name, void *stream, bool spares_values);

#endif
