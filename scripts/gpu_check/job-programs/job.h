/* What the C jobs share. Stdout holds only what must be the same in every run, so figures go to stderr. */
#pragma once

#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>

#define MIB ((size_t)1 << 20)

#define FIGURE(name, format, ...) fprintf(stderr, "figure: %s " format "\n", name, __VA_ARGS__)
#define NUMBER(name, value) FIGURE(name, "%lld", (long long)(value))
#define MUST(call) must((int)(call), #call)

/* Makes the call, and tells the check what its line should hold at the peak. */
#define HOLDS(name, bytes, call) \
    (MUST(call), FIGURE("holds." name, "{\"line\": %d, \"bytes\": %zu}", __LINE__, (size_t)(bytes)))

static inline void must(int status, const char *call) {
    if (status == 0) return;
    fprintf(stderr, "%s returned %d\n", call, status);
    exit(1);
}

static inline void *driver_function(const char *name) {
    void *function = NULL;
    MUST(cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault, NULL));
    must(function == NULL, name);
    return function;
}

static inline int first_byte(const void *memory) {
    unsigned char byte;
    MUST(cudaMemcpy(&byte, memory, 1, cudaMemcpyDeviceToHost));
    return byte;
}
