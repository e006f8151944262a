#include "base/card_costs.h"

enum { FIRST_WITH_LARGE_BLAS = 90 };

/* With CUDA 13.0, cuDNN 9.19 and NCCL 2.28, and one rank. */
static const struct card_costs on_h100 = {
    .kernels_load = 92 * MIB,
    .blas_load = 2 * MIB,
    .blas_handle = 64 * MIB,
    .cudnn_load = 2 * MIB,
    .cudnn_handle = 8 * MIB,
    .fft_load = 8 * MIB,
    .solver_handle = 32 * MIB,
    .nccl_load = 106 * MIB,
    .communicator = 388 * MIB,
    .stream = 560 * KIB, /* PyTorch makes 128 at once, which take 70 MiB */
    .graph_node = 2726,  /* 10,000 take 26 MiB */
};

/* The other cards' figures are totals of real jobs, so their bare context is what is left without the kernels and the
 * one cuBLAS handle that every such job has. */
struct card_costs costs_on(const struct card_model *model) {
    enum { H100_MULTIPROCESSORS = 132 };
    struct card_costs costs = model ? on_h100 : (struct card_costs){.context = PLAIN_CONTEXT, .communicator = 2 * MIB};
    costs.peer_buffers = 64 * MIB;
    if (!model) return costs;
    costs.kernels_load = on_h100.kernels_load / MIB * model->multiprocessors / H100_MULTIPROCESSORS * MIB;
    if (model->architecture < FIRST_WITH_LARGE_BLAS) { /* NVIDIA advises an eighth of the workspace there */
        costs.blas_handle /= 8;
        costs.solver_handle /= 8;
    }
    costs.context = model->context - costs.kernels_load - costs.blas_load - costs.blas_handle;
    return costs;
}

uint64_t torch_blas_workspace(unsigned architecture) {
    return architecture >= FIRST_WITH_LARGE_BLAS ? 32 * MIB : 8 * MIB + 128 * KIB;
}
