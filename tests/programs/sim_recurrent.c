/* The spaces that cuDNN 9.19 asked of an H100, from the traces of two jobs. */
#include <cudnn.h>

#include "sim_check.h"

struct net {
    cudnnRNNMode_t cell;
    cudnnDirectionMode_t directions;
    int layers, inputs, hidden, length, batch;
    float dropout;
};

static void expect_spaces(struct net net, size_t real_workspace, size_t real_reserve) {
    cudnnHandle_t handle;
    cudnnDropoutDescriptor_t dropout;
    cudnnRNNDescriptor_t network;
    cudnnRNNDataDescriptor_t sequences;
    size_t states, workspace, reserve;
    OK(cudnnCreate(&handle));
    OK(cudnnDropoutGetStatesSize(handle, &states));
    EXPECT(states, 6488064);
    OK(cudnnCreateDropoutDescriptor(&dropout));
    OK(cudnnRestoreDropoutDescriptor(dropout, handle, net.dropout, NULL, 0, 0));
    OK(cudnnCreateRNNDescriptor(&network));
    OK(cudnnSetRNNDescriptor_v8(network, CUDNN_RNN_ALGO_STANDARD, net.cell, CUDNN_RNN_DOUBLE_BIAS, net.directions,
                                CUDNN_LINEAR_INPUT, CUDNN_DATA_FLOAT, CUDNN_DATA_FLOAT, CUDNN_DEFAULT_MATH, net.inputs,
                                net.hidden, net.hidden, net.layers, dropout, CUDNN_RNN_PADDED_IO_ENABLED));
    OK(cudnnCreateRNNDataDescriptor(&sequences));
    OK(cudnnSetRNNDataDescriptor(sequences, CUDNN_DATA_FLOAT, CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED, net.length,
                                 net.batch, net.inputs, NULL, NULL));
    OK(cudnnGetRNNTempSpaceSizes(handle, network, CUDNN_FWD_MODE_TRAINING, sequences, &workspace, &reserve));
    EXPECT(workspace, real_workspace);
    EXPECT(reserve, real_reserve);
}

int main(void) {
    expect_spaces((struct net){CUDNN_LSTM, CUDNN_UNIDIRECTIONAL, 3, 1024, 1024, 200, 64, 0.2F}, 500695808, 894566656);
    expect_spaces((struct net){CUDNN_GRU, CUDNN_BIDIRECTIONAL, 5, 256, 1024, 1000, 256, 0}, 13597935872, 71303168256);
}
