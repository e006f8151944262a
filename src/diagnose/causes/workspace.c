/* An operator's scratch buffer, which the job never sees as a tensor. */
#include "diagnose/rule.h"

static void propose_for(struct report *report, const struct failure *failure) {
    const struct place *place = failure->place;
    if (place->in_unfolding_convolution) {
        add_evidence(report, "This convolution ran without cuDNN, so PyTorch unfolds its input into one copy for each "
                             "element of the kernel.");
        PROPOSE(report, enable_cudnn, AT(failure->incident->stack), .saving = failure->request);
        PROPOSE(report, smaller_image, AT(failure->incident->stack), .saving = failure->request);
    } else if (place->in_cudnn) {
        PROPOSE(report, cap_cudnn_workspace, AT(failure->incident->stack), .saving = failure->request);
        PROPOSE(report, smaller_input, AT(failure->incident->stack), .saving = failure->request);
    } else {
        PROPOSE(report, input_in_pieces, AT(failure->incident->stack), .saving = failure->request);
    }
}

/* PyTorch asks for it as plain bytes, beside the net's outputs. */
static bool is_recurrent_space(const struct process *process, uint32_t stack, uint32_t shape_id) {
    const struct shape_record *shape = shape_of(&process->catalog, shape_id);
    const char *dtype = shape ? dtype_name(shape->dtype) : NULL;
    return place_of(process, stack)->in_cudnn_rnn && dtype && shape->rank == 1 && strcmp(dtype, "uint8") == 0;
}

static bool blame_recurrent_space(struct report *report, const struct failure *failure) {
    const struct incident *incident = failure->incident;
    bool is_request = is_recurrent_space(failure->process, incident->stack, incident->shape);
    uint64_t held = 0, largest = is_request ? failure->request : 0;
    uint32_t stack = incident->stack;
    FOR_EACH (block, failure->state->blocks) {
        if (block->is_freed || !is_recurrent_space(failure->process, block->stack, block->shape)) continue;
        held += block->size;
        if (block->size > largest) largest = block->size, stack = block->stack;
    }
    uint64_t wanted = held + (is_request ? failure->request : 0);
    /* Much that is held may be many steps' graphs, which is another fault. */
    if (!is_share(wanted, failure, 50) || (!is_share(largest, failure, 25)) || failure->growth.sites.count)
        return false;
    const struct place *place = place_of(failure->process, stack);
    conclude(report, CAUSE_WORKSPACE,
             "cuDNN needs %s of its own for the %s at %s, which is none of your tensors and grows with the batch "
             "and the length.",
             SIZE(wanted), place->module_class ? place->module_class : "recurrent net", SITE(place->site));
    blame(report, failure->process, stack, wanted);
    clear_the_request(report, failure);
    PROPOSE(report, shrink_recurrent_input, AT(stack), .saving = wanted);
    return true;
}

/* These libraries get their scratch space from PyTorch as plain bytes. NULL if the request is not such. */
static const char *library_with_scratch(const struct report *report, const struct place *place) {
    const char *dtype = report->tensor ? dtype_name(report->tensor->dtype) : NULL;
    if (!place->operation || !dtype || report->tensor->rank != 1 || strcmp(dtype, "uint8") != 0) return NULL;
    return contains_any(place->operation, TEXTS("fft", "stft"))                  ? "cuFFT"
           : contains_any(place->operation, TEXTS("linalg_", "svd", "cholesky")) ? "cuSOLVER"
           : strstr(place->operation, "sparse")                                  ? "cuSPARSE"
           : contains_any(place->operation, TEXTS("ctc_loss", "batch_norm"))     ? "cuDNN"
                                                                                 : NULL;
}

bool workspace_rule(struct report *report, const struct failure *failure) {
    if (blame_recurrent_space(report, failure)) return true;
    const struct place *place = failure->place;
    /* Such a convolution allocates its output first, and then the buffer. */
    const char *library = library_with_scratch(report, place);
    bool is_scratch = library || place->category == CATEGORY_WORKSPACE ||
                      (place->in_unfolding_convolution && failure->incident->follows_smaller_block);
    uint64_t held = failure->state->by_category[CATEGORY_WORKSPACE];
    if (is_scratch && is_share(failure->request, failure, 25)) {
        conclude(report, CAUSE_WORKSPACE, "%s at %s wanted a scratch buffer of %s, which is none of your tensors.",
                 place->operation ? place->operation : "An operator", SITE(place->site), SIZE(failure->request));
        if (library) add_evidence(report, "It is for %s.", library);
        add_evidence(report, "Tensors held only %s. The card was %s short.", SIZE(failure->ledger[ROW_TENSORS]),
                     SIZE(failure->short_by));
        blame(report, failure->process, failure->incident->stack, failure->request);
        propose_for(report, failure);
        return true;
    }
    if (!is_share(held, failure, 20) || held < failure->short_by) return false;
    const struct site_usage *top = BLAME_BY(report, failure->process, failure->state, by_category[CATEGORY_WORKSPACE]);
    conclude(report, CAUSE_WORKSPACE, "Operators' scratch buffers hold %s, %s of it for %s.", SIZE(held),
             SIZE(top->by_category[CATEGORY_WORKSPACE]), SITE(top->site));
    clear_the_request(report, failure);
    PROPOSE(report, fewer_cublas_workspaces, .saving = held);
    return true;
}
