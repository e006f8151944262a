/* The parts of cuBLAS, cuDNN and NCCL's binary interfaces that the simulator uses.
 * tests/sim/abi.c holds them against NVIDIA's headers. */
#ifndef VRAMTRACE_SIM_LIBRARIES_ABI_H
#define VRAMTRACE_SIM_LIBRARIES_ABI_H

#include <stddef.h>
#include <stdint.h>

enum {
    BLAS_NOT_INITIALIZED = 1,
    BLAS_ALLOC_FAILED = 3,
    BLAS_INVALID_VALUE = 7,
    BLAS_EXECUTION_FAILED = 13,
    BLAS_NOT_SUPPORTED = 15
};
enum { BLAS_POINTERS_ON_HOST };

struct matmul_heuristic {
    uint64_t algorithm[8];
    size_t workspace;
    int status;
    float waves;
    int reserved[4];
};

/* cuDNN 9's codes. */
enum { DNN_BAD_PARAM = 2000, DNN_NOT_SUPPORTED = 3000, DNN_INTERNAL_ERROR = 4000, DNN_EXECUTION_FAILED = 5000 };
enum { DNN_FLOAT, DNN_DOUBLE, DNN_HALF, DNN_INT8, DNN_BFLOAT16 = 9 };
enum { DNN_NCHW, DNN_NHWC };
enum { DNN_MAX_DIMENSIONS = 8 };
enum { RNN_RELU, RNN_TANH, RNN_LSTM, RNN_GRU };
enum { RNN_NO_BIAS, RNN_INPUT_BIAS, RNN_DOUBLE_BIAS, RNN_RECURRENT_BIAS };

enum backend_type {
    BACKEND_ENGINE = 2,
    BACKEND_ENGINE_CONFIG,
    BACKEND_HEURISTICS,
    BACKEND_PLAN,
    BACKEND_CONVOLUTION_FORWARD = 10,
    BACKEND_CONVOLUTION_BACKWARD_FILTER,
    BACKEND_CONVOLUTION_BACKWARD_DATA,
    BACKEND_GRAPH = 15,
    BACKEND_TENSOR = 17,
};

enum backend_attribute {
    HEURISTICS_GRAPH = 201,
    HEURISTICS_RESULTS,
    CONFIG_ENGINE = 300,
    CONFIG_KNOBS = 302,
    CONFIG_WORKSPACE,
    CONFIG_SHARED_MEMORY,
    PLAN_CONFIG = 401,
    PLAN_WORKSPACE,
    GRAPH_OPERATIONS = 801,
    GRAPH_ENGINE_COUNT,
    TENSOR_DATA_TYPE = 901,
    TENSOR_DIMENSIONS,
    TENSOR_STRIDES,
    ENGINE_GRAPH = 1300,
    ENGINE_INDEX,
    ENGINE_KNOBS,
    ENGINE_NUMERICAL_NOTES,
    ENGINE_BEHAVIOR_NOTES = 1305,
};

enum backend_value {
    VALUE_HANDLE,
    VALUE_BOOLEAN = 2,
    VALUE_INT64,
    VALUE_DOUBLE = 5,
    VALUE_POINTER,
    VALUE_DESCRIPTOR = 15,
    VALUE_CHAR = 24,
    VALUE_FRACTION = 26,
};

struct algorithm_performance {
    int algorithm, status;
    float time;
    size_t workspace;
    int determinism, math_type, reserved[3];
};

enum { NCCL_CUDA_ERROR = 1, NCCL_SYSTEM_ERROR, NCCL_INVALID_ARGUMENT = 4, NCCL_INVALID_USAGE, NCCL_REMOTE_ERROR };
enum { NCCL_SUM, NCCL_PRODUCT, NCCL_MAX, NCCL_MIN, NCCL_AVERAGE };
enum nccl_type {
    NCCL_I8,
    NCCL_U8,
    NCCL_I32,
    NCCL_U32,
    NCCL_I64,
    NCCL_U64,
    NCCL_F16,
    NCCL_F32,
    NCCL_F64,
    NCCL_BF16,
    NCCL_F8A,
    NCCL_F8B
};

struct nccl_id {
    char text[128];
};

#endif
