#ifndef VRAMTRACE_SIM_LIBRARIES_CUFFT_SIZES_H
#define VRAMTRACE_SIM_LIBRARIES_CUFFT_SIZES_H

#include "sim/libraries/library.h"

enum { FFT_MOST_DIMENSIONS = 3 };

struct transform {
    int rank;
    size_t lengths[FFT_MOST_DIMENSIONS], batch;
    size_t complex_bytes;
    bool is_real;    /* on one side */
    bool is_strided; /* in its last dimension */
};

struct workspace fft_workspace(const struct transform *);

#endif
