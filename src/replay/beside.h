/* What a recorded job's libraries would take on another card, and how much room an answer of "fits" keeps. */
#ifndef VRAMTRACE_REPLAY_BESIDE_H
#define VRAMTRACE_REPLAY_BESIDE_H

#include "base/card_costs.h"
#include "passes/process.h"

/* As far as any trace shows it. */
struct library_use {
    uint64_t blas_workspaces, blas_bytes; /* that PyTorch's allocator holds */
    uint64_t blas_handles, threads;
    bool has_kernels, has_cudnn, has_fft, has_solver, has_nccl, has_side_streams;
};

struct library_use read_library_use(const struct process *, const struct device *);

/* The context with all that is loaded into it, which no allocation shows. */
uint64_t loaded_context(const struct card_costs *, const struct library_use *);

/* What the libraries allocate for themselves. */
uint64_t library_pools(const struct card_costs *, const struct library_use *);

/* What PyTorch would hold for cuBLAS on that architecture, in place of blas_bytes. */
static inline uint64_t blas_bytes_on(unsigned architecture, const struct library_use *use) {
    return use->blas_workspaces * torch_blas_workspace(architecture);
}

/* That card, or else the nearest of ours. NULL for a simulated one that was given by size, or one that is unknown. */
const struct card_model *model_for(const struct device *);

/* On a real card that was measured: its loaded context, if the recorder may have last looked before that was loaded.
 * Else zero. */
uint64_t least_context(const struct device *, const struct library_use *);

/* A real card may need so much more than a replay does. docs/evidence.md has the measurements. */
enum { MARGIN_PERCENT = 3 };

static inline uint64_t hundredths(uint64_t bytes, unsigned percent) { return bytes / 100 * percent; }

/* The part of a card that is margin, when a job needs all the rest. */
static inline uint64_t margin_within(uint64_t capacity) { return capacity / (100 + MARGIN_PERCENT) * MARGIN_PERCENT; }

#endif
