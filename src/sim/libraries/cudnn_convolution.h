/* What a convolution's workspace comes to, where cuDNN cannot say so itself. */
#ifndef VRAMTRACE_SIM_CUDNN_CONVOLUTION_H
#define VRAMTRACE_SIM_CUDNN_CONVOLUTION_H

#include "sim/libraries/cudnn.h"

/* The tensors are named as in the forward pass, whatever the direction. */
struct convolution {
    int direction; /* its `backend_type`, or zero where there is no convolution */
    struct tensor input, filter, output;
};

struct workspace convolution_workspace(const struct convolution *, size_t plan, size_t bytes);

/* For the fastest plan, when there is no cuDNN to ask. There is always a slower one that asks for nothing. */
size_t modelled_workspace(const struct convolution *);

/* What a plan takes on the whole card, given what cuDNN `planned` with none. `knobs` has KNOB_TYPES values, which are
 * negative for those that the plan lacks. */
size_t whole_card_workspace(const struct convolution *, const int64_t *knobs, size_t planned);

#endif
