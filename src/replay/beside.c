#include "replay/beside.h"

#include "base/text.h"

static void read_operators(struct library_use *use, const struct process *process) {
    for (uint32_t stack = 0; stack < process->stack_uses.count; stack++) {
        const struct place *place = place_of(process, stack);
        const char *operation = place->operation ? place->operation : "";
        use->has_cudnn |= place->in_cudnn_rnn || contains_any(operation, TEXTS("conv", "attention", "batch_norm"));
        use->has_fft |= contains_any(operation, TEXTS("fft", "stft"));
        use->has_solver |= contains_any(operation, TEXTS("cholesky", "svd", "linalg_qr", "linalg_eig", "linalg_inv",
                                                         "linalg_solve", "linalg_lu", "lstsq", "det"));
        use->has_nccl |= place->site->owner && strcmp(place->site->owner, "NCCL") == 0;
    }
}

static bool is_blas_workspace(const struct process *process, const struct block *block) {
    const struct place *place = place_of(process, block->stack);
    uint64_t bytes = block->requested ? block->requested : block->size;
    return place->category == CATEGORY_WORKSPACE && !place->in_cudnn &&
           (bytes == torch_blas_workspace(80) || bytes == torch_blas_workspace(90));
}

struct library_use read_library_use(const struct process *process, const struct device *device) {
    enum { FIRST_TO_LEND_WORKSPACES = 200 };
    struct library_use use = {.threads = 1 + (process->backward_nodes > 0),
                              .has_kernels = first_property(&process->catalog, PROPERTY_TORCH)};
    read_operators(&use, process);
    FOR_EACH (block, device->peak.blocks) {
        if (!is_blas_workspace(process, block)) continue;
        use.blas_workspaces++;
        use.blas_bytes += block->requested ? block->requested : block->size;
    }
    bool shows_handles = !is_snapshot(process) && torch_version(&process->catalog) >= FIRST_TO_LEND_WORKSPACES;
    use.blas_handles = shows_handles ? MINIMUM(use.blas_workspaces, use.threads) : use.has_kernels * use.threads;
    uint64_t stream = 0;
    FOR_EACH (segment, device->peak.segments) {
        use.has_side_streams |= stream && segment->stream && segment->stream != stream;
        if (segment->stream) stream = segment->stream;
    }
    use.has_side_streams |= use.has_nccl;
    return use;
}

uint64_t loaded_context(const struct card_costs *costs, const struct library_use *use) {
    enum { STREAMS_IN_POOL = 128 };
    return costs->context + use->has_kernels * costs->kernels_load + (use->blas_handles > 0) * costs->blas_load +
           use->has_cudnn * (costs->cudnn_load + use->threads * costs->cudnn_handle) + use->has_fft * costs->fft_load +
           use->has_nccl * costs->nccl_load + use->has_side_streams * costs->stream * STREAMS_IN_POOL;
}

uint64_t library_pools(const struct card_costs *costs, const struct library_use *use) {
    return use->blas_handles * costs->blas_handle + use->has_nccl * costs->communicator +
           use->has_solver * use->threads * (costs->blas_handle + costs->solver_handle);
}

const struct card_model *model_for(const struct device *device) {
    const struct card_model *model = find_card_model(device->name);
    if (model || !device->architecture || is_simulated_device(device)) return model;
    return card_model_like(device->architecture, device->total);
}

/* It always looks at a failure. */
uint64_t least_context(const struct device *device, const struct library_use *use) {
    const struct card_model *model = find_card_model(device->name);
    if (!model || !model->is_measured || is_simulated_device(device) || device->moment.is_taken) return 0;
    struct card_costs costs = costs_on(model);
    return loaded_context(&costs, use);
}
