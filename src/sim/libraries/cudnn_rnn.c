/* cuDNN's recurrent networks. PyTorch lays its weights out where we say, so their sizes and offsets are exact. */
#include "sim/libraries/cudnn.h"

struct network {
    int cell, data_type, directions, layers;
    int inputs, hidden, outputs; /* outputs is below hidden with a projection */
};

struct sequences {
    size_t steps; /* over the whole batch */
};

CALL(cudnnSetRNNDescriptor_v8, struct network *network, UNUSED int algorithm, int cell, int biases, int bidirectional,
     int skips_input, int data_type, UNUSED int precision, UNUSED int math, int inputs, int hidden, int projected,
     int layers) {
    ENTER(network && inputs > 0 && hidden > 0 && layers > 0);
    if (biases != RNN_DOUBLE_BIAS || skips_input) return DNN_NOT_SUPPORTED;
    *network = (struct network){
        cell, data_type, bidirectional ? 2 : 1, layers, inputs, hidden, projected > 0 ? projected : hidden};
    return OK;
}

CALL(cudnnSetRNNDataDescriptor, struct sequences *sequences, UNUSED int data_type, UNUSED int layout, int longest,
     int batch) {
    ENTER(sequences && longest > 0 && batch > 0);
    sequences->steps = (size_t)longest * (size_t)batch;
    return OK;
}

static int gates(const struct network *network) {
    return network->cell == RNN_LSTM ? 4 : network->cell == RNN_GRU ? 3 : 1;
}

/* A layer here is one direction of one layer. Its matrices are, for each gate, the input's and then the state's, and
 * last any projection. Their biases follow them. */
static void matrix_shape(const struct network *network, int layer, int matrix, int shape[3]) {
    int inputs = layer < network->directions ? network->inputs : network->outputs * network->directions;
    bool is_projection = matrix == 2 * gates(network);
    shape[0] = 1;
    shape[1] = is_projection ? network->outputs : network->hidden;
    shape[2] = is_projection ? network->hidden : matrix < gates(network) ? inputs : network->outputs;
}

static int matrix_count(const struct network *network) {
    return 2 * gates(network) + (network->outputs != network->hidden);
}

/* Offsets are in elements. */
static size_t matrix_offset(const struct network *network, int layer, int matrix) {
    size_t offset = 0;
    for (int i = 0, shape[3]; i < matrix; i++) {
        matrix_shape(network, layer, i, shape);
        offset += (size_t)shape[1] * (size_t)shape[2];
    }
    return offset;
}

static size_t bias_offset(const struct network *network, int layer, int matrix) {
    return matrix_offset(network, layer, matrix_count(network)) + (size_t)matrix * (size_t)network->hidden;
}

static size_t layer_offset(const struct network *network, int layer) {
    size_t offset = 0;
    for (int i = 0; i < layer; i++) offset += bias_offset(network, i, 2 * gates(network));
    return offset;
}

static size_t weight_bytes(const struct network *network) {
    return layer_offset(network, network->layers * network->directions) * element_bytes(network->data_type);
}

CALL(cudnnGetRNNWeightSpaceSize, void *handle, const struct network *network, size_t *bytes) {
    ENTER(handle && network && bytes);
    *bytes = weight_bytes(network);
    return OK;
}

CALL(cudnnGetRNNWeightParams, void *handle, const struct network *network, int layer, UNUSED size_t space_bytes,
     char *space, int matrix, struct tensor *weights, char **weights_at, struct tensor *bias, char **bias_at) {
    ENTER(handle && network && layer >= 0 && layer < network->layers * network->directions && matrix >= 0 &&
          matrix < matrix_count(network));
    size_t element = element_bytes(network->data_type);
    char *start = space + layer_offset(network, layer) * element;
    bool has_bias = matrix < 2 * gates(network);
    int shape[3];
    matrix_shape(network, layer, matrix, shape);
    if (weights) TRY(tensor_describe(weights, network->data_type, 3, shape));
    if (weights_at) *weights_at = start + matrix_offset(network, layer, matrix) * element;
    if (bias) *bias = (struct tensor){0};
    if (bias && has_bias) TRY(tensor_describe(bias, network->data_type, 3, (int[]){1, network->hidden, 1}));
    if (bias_at) *bias_at = has_bias ? start + bias_offset(network, layer, matrix) * element : NULL;
    return OK;
}

/* The workspace holds one layer's gates and a copy of the weights. Training keeps every layer's gates and state. */
CALL(cudnnGetRNNTempSpaceSizes, void *handle, const struct network *network, int training,
     const struct sequences *sequences, size_t *workspace, size_t *reserve) {
    ENTER(handle && network && sequences);
    size_t state =
        sequences->steps * (size_t)(network->hidden * network->directions) * element_bytes(network->data_type);
    if (workspace) *workspace = state * (size_t)gates(network) + weight_bytes(network);
    if (reserve) *reserve = training ? state * (size_t)((gates(network) + 1) * network->layers) : 0;
    return OK;
}

/* The interface before cuDNN 8, which PyTorch used up to 2.1. The input's size comes with each call, not with the
 * descriptor, and a batch is one tensor for each step. */

CALL(cudnnSetRNNDescriptor_v6, void *handle, struct network *network, int hidden, int layers, UNUSED void *dropout,
     int skips_input, int bidirectional, int cell, UNUSED int algorithm, int data_type) {
    ENTER(handle && network && hidden > 0 && layers > 0);
    if (skips_input) return DNN_NOT_SUPPORTED;
    *network = (struct network){cell, data_type, bidirectional ? 2 : 1, layers, 0, hidden, hidden};
    return OK;
}

CALL(cudnnSetRNNProjectionLayers, void *handle, struct network *network, int projected) {
    ENTER(handle && network && projected > 0);
    network->outputs = projected;
    return OK;
}

static const struct network *with_input(struct network *network, const struct tensor *input) {
    if (!network || !input) return NULL;
    network->inputs = input->dimensions[1];
    network->data_type = input->data_type;
    return network;
}

CALL(cudnnGetRNNParamsSize, void *handle, struct network *network, const struct tensor *input, size_t *bytes) {
    INJECT();
    return cudnnGetRNNWeightSpaceSize(handle, with_input(network, input), bytes);
}

#define PARAMETER_QUERY                                                                                          \
    void *handle, struct network *network, int layer, const struct tensor *input, UNUSED void *all, char *space, \
        int matrix, struct tensor *part, char **at

CALL(cudnnGetRNNLinLayerMatrixParams, PARAMETER_QUERY) {
    INJECT();
    return cudnnGetRNNWeightParams(handle, with_input(network, input), layer, 0, space, matrix, part, at, NULL, NULL);
}

CALL(cudnnGetRNNLinLayerBiasParams, PARAMETER_QUERY) {
    INJECT();
    return cudnnGetRNNWeightParams(handle, with_input(network, input), layer, 0, space, matrix, NULL, NULL, part, at);
}

static int space_for_steps(void *handle, struct network *network, int steps, const struct tensor *const *inputs,
                           size_t *workspace, size_t *reserve) {
    if (steps < 1 || !inputs || !*inputs) return DNN_BAD_PARAM;
    struct sequences sequences = {(size_t)steps * (size_t)inputs[0]->dimensions[0]};
    return cudnnGetRNNTempSpaceSizes(handle, with_input(network, *inputs), true, &sequences, workspace, reserve);
}

#define SPACE_QUERY void *handle, struct network *network, int steps, const struct tensor *const *inputs, size_t *bytes

CALL(cudnnGetRNNWorkspaceSize, SPACE_QUERY) {
    INJECT();
    return space_for_steps(handle, network, steps, inputs, bytes, NULL);
}

CALL(cudnnGetRNNTrainingReserveSize, SPACE_QUERY) {
    INJECT();
    return space_for_steps(handle, network, steps, inputs, NULL, bytes);
}

/* clang-format off */
IGNORED_CALL(cudnnSetRNNMatrixMathType)
ROUTINE(cudnnRNNForwardTraining) ROUTINE(cudnnRNNForwardInference)
ROUTINE(cudnnRNNBackwardData) ROUTINE(cudnnRNNBackwardWeights)
DESCRIPTOR(RNN, struct network) DESCRIPTOR(RNNData, struct sequences)
ROUTINE(cudnnRNNForward) ROUTINE(cudnnRNNBackwardData_v8) ROUTINE(cudnnRNNBackwardWeights_v8)
    /* clang-format on */
