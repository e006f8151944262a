/* cuDNN's recurrent networks. PyTorch lays its weights out where we say, so their sizes and offsets are exact. */
#include "sim/libraries/cudnn.h"

enum { RNN_STANDARD };
enum { RNN_PADDED_IO = 1 };

struct network {
    int cell, data_type, directions, layers;
    int inputs, hidden, outputs; /* outputs is below hidden with a projection */
    bool is_persistent, has_dropout, is_padded;
};

struct sequences {
    size_t longest, batch;
};

static void describe(struct network *network, int algorithm, int cell, int bidirectional, int data_type, int hidden,
                     int layers, const float *dropout) {
    *network = (struct network){.cell = cell,
                                .data_type = data_type,
                                .directions = bidirectional ? 2 : 1,
                                .layers = layers,
                                .hidden = hidden,
                                .outputs = hidden,
                                .is_persistent = algorithm != RNN_STANDARD,
                                .has_dropout = layers > 1 && dropout && *dropout > 0};
}

CALL(cudnnSetRNNDescriptor_v8, struct network *network, int algorithm, int cell, int biases, int bidirectional,
     int skips_input, int data_type, UNUSED int precision, UNUSED int math, int inputs, int hidden, int projected,
     int layers, const float *dropout, unsigned flags) {
    ENTER(network && inputs > 0 && hidden > 0 && layers > 0);
    if (biases != RNN_DOUBLE_BIAS || skips_input) return DNN_NOT_SUPPORTED;
    describe(network, algorithm, cell, bidirectional, data_type, hidden, layers, dropout);
    network->inputs = inputs;
    network->is_padded = flags & RNN_PADDED_IO;
    if (projected > 0) network->outputs = projected;
    return OK;
}

CALL(cudnnSetRNNDataDescriptor, struct sequences *sequences, UNUSED int data_type, UNUSED int layout, int longest,
     int batch) {
    ENTER(sequences && longest > 0 && batch > 0);
    *sequences = (struct sequences){(size_t)longest, (size_t)batch};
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

static bool has_projection(const struct network *network) { return network->outputs != network->hidden; }

static int matrix_count(const struct network *network) { return 2 * gates(network) + has_projection(network); }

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

/* The sizes below are those of cuDNN 9.19, worked out from what it asked of an H100. They are counted in elements for
 * each sequence of the batch. A state is `hidden` of them. */

enum { HEADER_BYTES = 256, BYTES_PER_LAYER = 8 << 20, FORWARD_STEPS_AT_ONCE = 256 };

/* In states. The pairs are for one direction and for two. */
struct appetite {
    size_t reserved;                                  /* for each step of each layer */
    size_t forward[2], persistent_forward[2];         /* for each layer */
    size_t backward, persistent_backward_of_one_step; /* beyond what all cells take */
};

static struct appetite appetite(const struct network *network) {
    if (network->cell == RNN_LSTM) return (struct appetite){6, {10, 12}, {8, 9}, 6, 12};
    if (network->cell == RNN_GRU) return (struct appetite){7, {5, 7}, {4, 5}, 0, 14};
    return (struct appetite){2, {3, 5}, {4, 5}, 0, 9};
}

static size_t all_layers(const struct network *network) {
    return (size_t)network->layers * (size_t)network->directions;
}

/* The standard algorithm works through one direction a stretch of steps at a time. */
static bool goes_in_stretches(const struct network *network) {
    return !network->is_persistent && network->directions == 1;
}

static size_t forward_elements(const struct network *network, size_t steps) {
    size_t gate_count = (size_t)gates(network);
    struct appetite wants = appetite(network);
    size_t states = all_layers(network) *
                    (network->is_persistent ? wants.persistent_forward : wants.forward)[network->directions - 1];
    if (network->directions == 2)
        states += steps * 2 * (gate_count + 3);
    else
        states += steps + gate_count * (goes_in_stretches(network) ? smaller(steps, FORWARD_STEPS_AT_ONCE) : steps);
    if (network->is_persistent) states += steps * 4 * gate_count;
    return states * (size_t)network->hidden + steps * (size_t)network->inputs;
}

static size_t backward_elements(const struct network *network, struct sequences sequences) {
    size_t steps = sequences.longest, layers = (size_t)network->layers, directions = (size_t)network->directions;
    struct appetite wants = appetite(network);
    size_t states = all_layers(network) * (wants.backward + (directions == 2 ? 7 : network->is_persistent ? 6 : 5));
    if (goes_in_stretches(network) && layers > 1) {
        size_t stretch = larger(8, smaller(32, 128 / sequences.batch));
        states += 2 * steps + smaller(steps, stretch * (layers + 1));
    } else {
        states += steps * directions * (layers > 1 ? 4 : 3);
    }
    if (network->is_persistent) states += steps * wants.persistent_backward_of_one_step;
    size_t inputs = (size_t)network->inputs, hidden = (size_t)network->hidden;
    return states * hidden + steps * (2 * inputs + directions * directions * larger(inputs, hidden));
}

/* Beside those it holds a copy of the matrices, and two numbers for each sequence. */
static size_t workspace_bytes(const struct network *network, struct sequences sequences, bool training) {
    size_t elements = forward_elements(network, sequences.longest);
    if (training) elements = larger(elements, backward_elements(network, sequences));
    size_t outputs = sequences.longest * (size_t)(network->hidden * network->directions);
    if (training && network->has_dropout) elements += outputs;
    if (has_projection(network)) elements += outputs;
    size_t biases = all_layers(network) * 2 * (size_t)(gates(network) * network->hidden);
    size_t element = element_bytes(network->data_type);
    return elements * sequences.batch * element + weight_bytes(network) - biases * element +
           all_layers(network) * BYTES_PER_LAYER + 2 * round_up(sequences.batch * sizeof(int), 16) + HEADER_BYTES;
}

/* The last layer's output is the caller's. Dropout keeps a bit for each of the other layers' outputs. */
static size_t reserve_bytes(const struct network *network, struct sequences sequences) {
    size_t outputs = sequences.longest * sequences.batch * (size_t)(network->hidden * network->directions);
    size_t layers = (size_t)network->layers, per_layer = appetite(network).reserved + has_projection(network);
    size_t masks = network->has_dropout ? (layers - 1) * round_up(outputs, 8) / 8 : 0;
    return outputs * (per_layer * layers - 1) * element_bytes(network->data_type) + masks + HEADER_BYTES;
}

/* Nothing was measured with a projection, which gets a state more, or with packed sequences, which count as padded. */
static size_t space_size(const char *name, const struct network *network, struct sequences sequences, size_t bytes) {
    return workspace_size(&(struct workspace){
        .kind = WORKSPACE_RECURRENT,
        .problem = PROBLEM(name, network->cell, network->data_type, network->directions, network->layers,
                           network->inputs, network->hidden, network->outputs, network->is_persistent,
                           network->has_dropout, network->is_padded),
        .operand_bytes = sequences.longest * sequences.batch * element_bytes(network->data_type) *
                         (size_t)(network->inputs + network->outputs * network->directions),
        .bytes = bytes,
        .is_estimate = has_projection(network) || !network->is_padded,
        .may_be_more = has_projection(network) ? bytes / 4 : 0,
    });
}

CALL(cudnnGetRNNTempSpaceSizes, void *handle, const struct network *network, int training,
     const struct sequences *sequences, size_t *workspace, size_t *reserve) {
    ENTER(handle && network && sequences && sequences->batch);
    if (workspace)
        *workspace = space_size(training ? "training" : "inference", network, *sequences,
                                workspace_bytes(network, *sequences, training));
    if (reserve)
        *reserve = training ? space_size("reserve", network, *sequences, reserve_bytes(network, *sequences)) : 0;
    return OK;
}

/* The interface before cuDNN 8, which PyTorch used up to 2.1. The input's size comes with each call, not with the
 * descriptor, and a batch is one tensor for each step. */

CALL(cudnnSetRNNDescriptor_v6, void *handle, struct network *network, int hidden, int layers, const float *dropout,
     int skips_input, int bidirectional, int cell, int algorithm, int data_type) {
    ENTER(handle && network && hidden > 0 && layers > 0);
    if (skips_input) return DNN_NOT_SUPPORTED;
    describe(network, algorithm, cell, bidirectional, data_type, hidden, layers, dropout);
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
    struct sequences sequences = {(size_t)steps, (size_t)inputs[0]->dimensions[0]};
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
