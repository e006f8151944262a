/* What the cuDNN files share. */
#ifndef VRAMTRACE_SIM_CUDNN_H
#define VRAMTRACE_SIM_CUDNN_H

#include "sim/libraries/abi.h"
#include "sim/libraries/library.h"

#define ENTER(valid) \
    INJECT();        \
    if (!(valid)) return DNN_BAD_PARAM

/* Declares only the argument that it reads. */
#define ROUTINE(name)                          \
    CALL(name, const struct handle *handle) {  \
        ENTER(handle);                         \
        return cudnn_launch(__func__, handle); \
    }

#define DESCRIPTOR(name, type)                               \
    CALL(cudnnCreate##name##Descriptor, void **descriptor) { \
        ENTER(descriptor);                                   \
        *descriptor = NEW(type);                             \
        return OK;                                           \
    }                                                        \
    CALL(cudnnDestroy##name##Descriptor, void *descriptor) { \
        INJECT();                                            \
        free(descriptor);                                    \
        return OK;                                           \
    }

/* A tensor or a filter. */
struct tensor {
    int data_type, rank;
    int dimensions[DNN_MAX_DIMENSIONS], strides[DNN_MAX_DIMENSIONS];
    bool channels_last;
};

int cudnn_launch(const char *name, const struct handle *handle);
size_t element_bytes(int data_type);

/* Describes a tensor with no gaps, last dimension innermost. */
int tensor_describe(struct tensor *tensor, int data_type, int rank, const int *dimensions);

size_t tensor_bytes(const struct tensor *);

#endif
