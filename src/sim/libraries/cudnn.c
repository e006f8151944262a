/* cuDNN's handles and its older interface: convolution by algorithm, batch norm, and the smaller operators. */
#include "sim/libraries/cudnn.h"

#include "sim/libraries/cudnn_convolution.h"

#include <string.h>

enum { LEAN_ALGORITHM, FAST_ALGORITHM };

int cudnn_launch(const char *name, const struct handle *handle) {
    return library_launch(name, handle->stream, false) ? DNN_EXECUTION_FAILED : OK;
}

size_t element_bytes(int data_type) {
    if (data_type == DNN_HALF || data_type == DNN_BFLOAT16) return 2;
    return data_type == DNN_DOUBLE ? 8 : data_type == DNN_INT8 ? 1 : 4;
}

size_t tensor_bytes(const struct tensor *tensor) {
    size_t bytes = element_bytes(tensor->data_type);
    for (int i = 0; i < tensor->rank; i++) bytes = times(bytes, (size_t)tensor->dimensions[i]);
    return bytes;
}

CALL(cudnnCreate, struct handle **handle) {
    ENTER(handle);
    return handle_open(CUDNN, handle) ? DNN_INTERNAL_ERROR : OK;
}

CALL(cudnnDestroy, struct handle *handle) {
    INJECT();
    handle_close(handle);
    return OK;
}

CALL(cudnnSetStream, struct handle *handle, void *stream) {
    ENTER(handle);
    handle->stream = stream;
    return OK;
}

CALL(cudnnGetStream, const struct handle *handle, void **stream) {
    ENTER(handle && stream);
    *stream = handle->stream;
    return OK;
}

int tensor_describe(struct tensor *tensor, int data_type, int rank, const int *dimensions) {
    if (!tensor || !dimensions || rank < 1 || rank > DNN_MAX_DIMENSIONS) return DNN_BAD_PARAM;
    *tensor = (struct tensor){.data_type = data_type, .rank = rank};
    unsigned stride = 1;
    for (int i = rank - 1; i >= 0; i--) {
        tensor->dimensions[i] = dimensions[i];
        tensor->strides[i] = (int)stride;
        stride *= (unsigned)dimensions[i];
    }
    return OK;
}

CALL(cudnnSetTensorNdDescriptor, struct tensor *tensor, int data_type, int rank, const int *dimensions,
     const int *strides) {
    ENTER(strides);
    TRY(tensor_describe(tensor, data_type, rank, dimensions));
    memcpy(tensor->strides, strides, (size_t)rank * sizeof *strides);
    tensor->channels_last = rank > 2 && strides[1] == 1;
    return OK;
}

CALL(cudnnSetFilterNdDescriptor, struct tensor *filter, int data_type, int format, int rank, const int *dimensions) {
    INJECT();
    TRY(tensor_describe(filter, data_type, rank, dimensions));
    filter->channels_last = format == DNN_NHWC;
    return OK;
}

CALL(cudnnGetTensorNdDescriptor, const struct tensor *tensor, int room, int *data_type, int *rank, int *dimensions,
     int *strides) {
    ENTER(tensor);
    *data_type = tensor->data_type;
    *rank = tensor->rank;
    for (int i = 0; i < room && i < tensor->rank; i++) {
        dimensions[i] = tensor->dimensions[i];
        strides[i] = tensor->strides[i];
    }
    return OK;
}

CALL(cudnnGetFilterNdDescriptor, const struct tensor *filter, int room, int *data_type, int *format, int *rank,
     int *dimensions) {
    ENTER(filter);
    *data_type = filter->data_type;
    *format = filter->channels_last ? DNN_NHWC : DNN_NCHW;
    *rank = filter->rank;
    for (int i = 0; i < room && i < filter->rank; i++) dimensions[i] = filter->dimensions[i];
    return OK;
}

/* Each direction takes its operands in an order of its own. */
static struct convolution convolution_of(int direction, const struct tensor *a, const struct tensor *b,
                                         const struct tensor *c) {
    if (direction == BACKEND_CONVOLUTION_FORWARD) return (struct convolution){direction, *a, *b, *c};
    if (direction == BACKEND_CONVOLUTION_BACKWARD_DATA) return (struct convolution){direction, *c, *a, *b};
    return (struct convolution){direction, *a, *c, *b};
}

static size_t workspace(int algorithm, struct convolution convolution) {
    if (algorithm != FAST_ALGORITHM) return 0;
    struct workspace space = convolution_workspace(&convolution, 0, modelled_workspace(&convolution));
    space.is_estimate = true;
    return workspace_size(&space);
}

/* Fastest first, leaving out one whose workspace is over `room`. */
static int rank_algorithms(size_t fast_bytes, size_t room, int wanted, int *count, struct algorithm_performance *out) {
    *count = 0;
    if (*count < wanted && fast_bytes <= room)
        out[(*count)++] = (struct algorithm_performance){
            .algorithm = FAST_ALGORITHM, .time = 1, .workspace = fast_bytes, .determinism = 1};
    if (*count < wanted)
        out[(*count)++] = (struct algorithm_performance){.algorithm = LEAN_ALGORITHM, .time = 2, .determinism = 1};
    return OK;
}

#define OPERANDS const struct tensor *a, const struct tensor *b, UNUSED void *convolution, const struct tensor *c
#define OPERAND(x) const struct tensor *x, UNUSED void *x##_data

#define CONVOLUTION(direction, type)                                                                                   \
    ROUTINE(cudnnConvolution##direction)                                                                               \
    CALL(cudnnGetConvolution##direction##WorkspaceSize, void *handle, OPERANDS, int algorithm, size_t *bytes) {        \
        ENTER(handle &&a &&b &&c &&bytes);                                                                             \
        *bytes = workspace(algorithm, convolution_of(type, a, b, c));                                                  \
        return OK;                                                                                                     \
    }                                                                                                                  \
    CALL(cudnnGetConvolution##direction##Algorithm_v7, void *handle, OPERANDS, int wanted, int *count,                 \
         struct algorithm_performance *out) {                                                                          \
        ENTER(handle &&a &&b &&c &&count &&out);                                                                       \
        return rank_algorithms(workspace(FAST_ALGORITHM, convolution_of(type, a, b, c)), SIZE_MAX, wanted, count,      \
                               out);                                                                                   \
    }                                                                                                                  \
    CALL(cudnnFindConvolution##direction##AlgorithmEx, void *handle, OPERAND(a), OPERAND(b), UNUSED void *convolution, \
         OPERAND(c), int wanted, int *count, struct algorithm_performance *out, UNUSED void *space, size_t room) {     \
        ENTER(handle &&a &&b &&c &&count &&out);                                                                       \
        return rank_algorithms(workspace(FAST_ALGORITHM, convolution_of(type, a, b, c)), room, wanted, count, out);    \
    }

static int report_size(const char *name, size_t *out, size_t bytes) {
    TRY(sim_injected(name));
    if (!out) return DNN_BAD_PARAM;
    *out = bytes;
    return OK;
}

/* Partial sums, which only the channels-last kernels keep. On an H100 the forward pass took about a byte for every 20
 * elements, and the backward pass at most 2 MiB. */
static size_t batch_norm_workspace(const struct tensor *x, size_t most) {
    return x && x->channels_last ? smaller(tensor_bytes(x) / element_bytes(x->data_type) / 20, most) : 0;
}

#define BATCH_NORM UNUSED void *handle, UNUSED int mode, UNUSED int operations

CALL(cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize, BATCH_NORM, const struct tensor *x, UNUSED void *z,
     UNUSED void *y, UNUSED void *statistics, UNUSED void *activation, size_t *bytes) {
    return report_size(__func__, bytes, batch_norm_workspace(x, SIZE_MAX));
}

CALL(cudnnGetBatchNormalizationBackwardExWorkspaceSize, BATCH_NORM, const struct tensor *x, UNUSED void *y,
     UNUSED void *dy, UNUSED void *dz, UNUSED void *dx, UNUSED void *statistics, UNUSED void *activation,
     size_t *bytes) {
    return report_size(__func__, bytes, batch_norm_workspace(x, 2 * MEBIBYTE));
}

CALL(cudnnGetBatchNormalizationTrainingExReserveSpaceSize, BATCH_NORM, UNUSED void *activation, UNUSED void *x,
     size_t *bytes) {
    return report_size(__func__, bytes, 0);
}

/* A random generator's state for each of 1,024 threads on every multiprocessor. */
CALL(cudnnDropoutGetStatesSize, UNUSED void *handle, size_t *bytes) {
    return report_size(__func__, bytes, (size_t)sim_settings()->multiprocessors * 1024 * 48);
}

CALL(cudnnSetDropoutDescriptor, float *dropout, UNUSED void *handle, float probability) {
    ENTER(dropout);
    *dropout = probability;
    return OK;
}
SAME_CALL(cudnnRestoreDropoutDescriptor, cudnnSetDropoutDescriptor);

CALL(cudnnGetCTCLossWorkspaceSize, UNUSED void *handle, const struct tensor *probabilities, UNUSED void *gradients,
     UNUSED void *labels, UNUSED void *label_lengths, UNUSED void *input_lengths, UNUSED int algorithm,
     UNUSED void *loss, size_t *bytes) {
    return probabilities ? report_size(__func__, bytes, 2 * tensor_bytes(probabilities)) : DNN_BAD_PARAM;
}

CALL(cudnnGetCTCLossWorkspaceSize_v8, UNUSED void *handle, UNUSED int algorithm, UNUSED void *loss,
     const struct tensor *probabilities, UNUSED void *gradients, size_t *bytes) {
    return probabilities ? report_size(__func__, bytes, 2 * tensor_bytes(probabilities)) : DNN_BAD_PARAM;
}

/* clang-format off */
DESCRIPTOR(Tensor, struct tensor) DESCRIPTOR(Filter, struct tensor)
DESCRIPTOR(Convolution, char) DESCRIPTOR(Activation, char) DESCRIPTOR(Pooling, char) DESCRIPTOR(Dropout, float)
DESCRIPTOR(CTCLoss, char) DESCRIPTOR(SpatialTransformer, char)

IGNORED_CALL(cudnnSetConvolutionNdDescriptor) IGNORED_CALL(cudnnSetConvolutionGroupCount)
IGNORED_CALL(cudnnSetConvolutionMathType) IGNORED_CALL(cudnnSetActivationDescriptor)
IGNORED_CALL(cudnnSetPooling2dDescriptor) IGNORED_CALL(cudnnSetCTCLossDescriptorEx)
IGNORED_CALL(cudnnSetCTCLossDescriptor_v8) IGNORED_CALL(cudnnSetCTCLossDescriptor_v9)
IGNORED_CALL(cudnnSetSpatialTransformerNdDescriptor)

CONVOLUTION(Forward, BACKEND_CONVOLUTION_FORWARD) CONVOLUTION(BackwardData, BACKEND_CONVOLUTION_BACKWARD_DATA)
CONVOLUTION(BackwardFilter, BACKEND_CONVOLUTION_BACKWARD_FILTER)
ROUTINE(cudnnConvolutionBiasActivationForward) ROUTINE(cudnnConvolutionBackwardBias) ROUTINE(cudnnAddTensor)
ROUTINE(cudnnBatchNormalizationForwardTrainingEx) ROUTINE(cudnnBatchNormalizationForwardInference)
ROUTINE(cudnnBatchNormalizationBackwardEx) ROUTINE(cudnnPoolingForward) ROUTINE(cudnnCTCLoss) ROUTINE(cudnnCTCLoss_v8)
ROUTINE(cudnnSpatialTfGridGeneratorForward) ROUTINE(cudnnSpatialTfGridGeneratorBackward)
ROUTINE(cudnnSpatialTfSamplerForward) ROUTINE(cudnnSpatialTfSamplerBackward)
    /* clang-format on */
