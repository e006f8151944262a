#include "sim/libraries/cudnn_convolution.h"

/* The most multiprocessors in one of Hopper's processing clusters, within which a cluster of blocks must lie. */
enum { GROUP_SIZE = 18 };

/* The places in one picture, or the taps of a filter. */
static size_t area(const struct tensor *tensor) {
    size_t places = 1;
    for (int i = 2; i < tensor->rank; i++) places = times(places, (size_t)tensor->dimensions[i]);
    return places;
}

static size_t operand_bytes(const struct convolution *convolution) {
    return tensor_bytes(&convolution->input) + tensor_bytes(&convolution->filter) + tensor_bytes(&convolution->output);
}

struct workspace convolution_workspace(const struct convolution *convolution, size_t plan, size_t bytes) {
    const struct tensor *filter = &convolution->filter;
    return (struct workspace){
        .kind = WORKSPACE_CONVOLUTION,
        .problem = PROBLEM("convolution", convolution->direction, filter->data_type, filter->dimensions[0],
                           filter->dimensions[1], (int64_t)area(filter), convolution->input.channels_last),
        .plan = plan,
        .operand_bytes = operand_bytes(convolution),
        .bytes = bytes,
    };
}

/* Tensor cores want channels last, so any other layout is transposed into the workspace. A 1x1 filter with no stride is
 * a matrix product in either layout. */
size_t modelled_workspace(const struct convolution *convolution) {
    bool is_product = area(&convolution->filter) == 1 && area(&convolution->input) == area(&convolution->output);
    if (is_product || convolution->input.channels_last) return 0;
    return smaller(round_up(operand_bytes(convolution), 256), sim_settings()->workspace_limit);
}

static size_t parts(size_t whole, size_t part) { return round_up(whole, part) / part; }

/* A convolution as the matrix product that its kernel computes, cut into one piece for each cluster of blocks. */
struct tiling {
    size_t pieces, steps; /* `steps` along the depth of each piece */
    size_t blocks, block_bytes;
};

static struct tiling tiling_of(const struct convolution *convolution, const int64_t *knobs) {
    static const struct {
        size_t rows, columns;
    } tiles[] = {[0] = {128, 128}, [1] = {128, 64}, [3] = {256, 128}, [4] = {256, 64},  [5] = {64, 64},
                 [6] = {128, 256}, [7] = {64, 128}, [9] = {64, 256},  [16] = {32, 128}, [18] = {96, 128}};
    size_t tile = (size_t)knobs[KNOB_TILE];
    if (tile >= COUNT(tiles) || !tiles[tile].rows) tile = 0;
    size_t rows = tiles[tile].rows, columns = tiles[tile].columns;
    size_t cluster_rows = (size_t)knobs[KNOB_CLUSTER_ROWS], cluster_columns = (size_t)knobs[KNOB_CLUSTER_COLUMNS];

    const struct tensor *input = &convolution->input, *filter = &convolution->filter, *output = &convolution->output;
    size_t batch = (size_t)input->dimensions[0], taps = area(filter), step = 128 / element_bytes(input->data_type);
    size_t inputs = larger(1, (size_t)filter->dimensions[1]), groups = larger(1, (size_t)input->dimensions[1] / inputs);
    size_t outputs = (size_t)filter->dimensions[0] / groups;
    size_t down = parts(batch * area(output), rows), across = parts(outputs, columns);
    size_t steps = parts(inputs, step) * taps;
    if (convolution->direction == BACKEND_CONVOLUTION_BACKWARD_DATA) {
        down = parts(batch * area(input), rows), across = parts(inputs, columns);
        steps = parts(outputs, step) * taps;
    } else if (convolution->direction == BACKEND_CONVOLUTION_BACKWARD_FILTER) {
        down = parts(outputs, rows), across = parts(inputs, columns) * taps;
        steps = parts(batch * area(output), step);
    }
    return (struct tiling){parts(down, cluster_rows) * parts(across, cluster_columns) * groups, steps,
                           cluster_rows * cluster_columns, rows * columns * sizeof(float)};
}

/* How many clusters run at once. An H100's groups of multiprocessors differ in size, so large clusters waste some. */
static size_t clusters_on_card(size_t blocks) {
    static const size_t in_132[] = {132, 132, 132, 117, 120, 110, 102, 105, 120};
    size_t usable = (blocks < COUNT(in_132) ? in_132[blocks] : 112) * (size_t)sim_settings()->multiprocessors / 132;
    return usable / blocks;
}

/* The pieces of the last wave are split along their depth among idle clusters, each with a partial result. */
static size_t partial_results(struct tiling tiling, size_t clusters) {
    enum { LEAST_STEPS = 8 };
    size_t last_wave = clusters ? tiling.pieces % clusters : 0;
    size_t splits = last_wave ? smaller(clusters / last_wave, tiling.steps / LEAST_STEPS) : 0;
    return splits > 1 ? last_wave * splits * tiling.blocks * tiling.block_bytes : 0;
}

/* Hopper's kernels ask the card how many clusters it runs at once. With no card, cuDNN plans them for a single group of
 * multiprocessors, whatever the description says. */
size_t whole_card_workspace(const struct convolution *convolution, const int64_t *knobs, size_t planned) {
    bool splits_last_wave =
        knobs[KNOB_WORKSPACE] == 0 && knobs[KNOB_CLUSTER_ROWS] > 0 && knobs[KNOB_CLUSTER_COLUMNS] > 0;
    if (sim_settings()->major != 9 || !splits_last_wave) return planned;
    struct tiling tiling = tiling_of(convolution, knobs);
    size_t for_one_group = partial_results(tiling, GROUP_SIZE / tiling.blocks);
    return planned - smaller(planned, for_one_group) + partial_results(tiling, clusters_on_card(tiling.blocks));
}
