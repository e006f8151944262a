/* The parts of cuFFT, cuSOLVER and cuSPARSE's binary interfaces that the simulator uses.
 * tests/programs/sim_math_abi.c holds them against NVIDIA's headers. */
#ifndef VRAMTRACE_SIM_LIBRARIES_MATH_ABI_H
#define VRAMTRACE_SIM_LIBRARIES_MATH_ABI_H

#include <stdbool.h>
#include <stddef.h>

/* cudaDataType. Those that are left out have one byte or less. */
enum data_type {
    REAL_32F,
    REAL_64F,
    REAL_16F,
    COMPLEX_32F = 4,
    COMPLEX_64F,
    COMPLEX_16F,
    REAL_32I = 10,
    REAL_16BF = 14,
    COMPLEX_16BF,
};

static inline bool is_complex(int type) {
    return type == COMPLEX_32F || type == COMPLEX_64F || type == COMPLEX_16F || type == COMPLEX_16BF;
}

static inline size_t data_bytes(int type) {
    switch (type) {
    case COMPLEX_64F: return 16;
    case REAL_64F:
    case COMPLEX_32F: return 8;
    case REAL_32F:
    case REAL_32I:
    case COMPLEX_16F:
    case COMPLEX_16BF: return 4;
    case REAL_16F:
    case REAL_16BF: return 2;
    default: return 1;
    }
}

/* Calls X(letter, data type) for the four types that routines are named after. */
#define EACH_LETTER(X) X(S, REAL_32F) X(D, REAL_64F) X(C, COMPLEX_32F) X(Z, COMPLEX_64F)

enum {
    FFT_INVALID_PLAN = 1,
    FFT_ALLOC_FAILED,
    FFT_INVALID_TYPE,
    FFT_INVALID_VALUE,
    FFT_INTERNAL_ERROR,
    FFT_EXECUTION_FAILED,
    FFT_INVALID_SIZE = 8,
    FFT_NO_WORKSPACE = 13,
    FFT_NOT_SUPPORTED = 16,
};
enum { FFT_C2C = 0x29, FFT_R2C, FFT_C2R = 0x2c, FFT_Z2Z = 0x69, FFT_D2Z, FFT_Z2D = 0x6c };

/* cuSOLVER and cuSPARSE number these alike. */
enum { MATH_NOT_INITIALIZED = 1, MATH_ALLOC_FAILED, MATH_INVALID_VALUE, MATH_EXECUTION_FAILED = 6 };
enum { SOLVER_NOT_SUPPORTED = 9, SPARSE_NOT_SUPPORTED };

enum { FILL_UPPER = 1 };
enum { SIDE_RIGHT = 1 };

enum { SPARSE_INDEX_64 = 3 };
enum { SPARSE_ROW_MAJOR = 2 };
enum { SPMM_DEFAULT, SPMM_COO_2 = 2, SPMM_CSR_2 = 6, SPMM_CSR_3 = 12 };

/* The caller owns cuSPARSELt's descriptors, and no version's are smaller. */
enum { SPARSE_LT_DESCRIPTOR_BYTES = 512 };

#endif
