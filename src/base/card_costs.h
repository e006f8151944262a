/* What a process takes of a card beside its own allocations. docs/simulator.md gives the sources. */
#ifndef VRAMTRACE_BASE_CARD_COSTS_H
#define VRAMTRACE_BASE_CARD_COSTS_H

#include "base/cards.h"

/* Costs that end in "load" are paid once in a context. The others are paid for each handle, stream and so on. */
struct card_costs {
    uint64_t context, kernels_load;
    uint64_t blas_load, blas_handle;
    uint64_t cudnn_load, cudnn_handle;
    uint64_t fft_load;
    uint64_t solver_handle; /* beside the cuBLAS handle that it makes for itself */
    uint64_t nccl_load, communicator, peer_buffers;
    uint64_t stream, graph_node;
};

/* NULL stands for a card that is given by its size. */
struct card_costs costs_on(const struct card_model *);

/* What PyTorch's allocator lends to each cuBLAS handle, on each stream. */
uint64_t torch_blas_workspace(unsigned architecture);

#endif
