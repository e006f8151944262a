/* What cuSOLVER's routines need for an m by n matrix, in elements of its type unless the name says bytes. */
#ifndef VRAMTRACE_SIM_LIBRARIES_CUSOLVER_SIZES_H
#define VRAMTRACE_SIM_LIBRARIES_CUSOLVER_SIZES_H

#include <stdbool.h>
#include <stddef.h>

size_t getrf_bytes(size_t m, size_t n);
size_t potrf_bytes(size_t n, bool is_upper, size_t element_bytes);
size_t sytrf_elements(size_t n);

/* QR, making Q from k reflectors, and multiplying by it. */
size_t geqrf_elements(size_t m, size_t n);
size_t orgqr_elements(size_t m, size_t n, size_t k);
size_t ormqr_elements(size_t m, size_t n, size_t k, bool from_right);

/* Eigenvalues: by divide and conquer, by Jacobi's method, and of a general matrix. */
size_t syevd_elements(size_t n);
size_t syevj_elements(size_t n);
size_t syevj_batch_elements(size_t n, size_t batch);
size_t syev_batch_elements(size_t n, size_t batch);
size_t geev_elements(size_t n);

/* Singular values: by QR, by Jacobi's method, and approximately. */
size_t gesvd_elements(size_t m, size_t n);
size_t gesvdj_elements(size_t m, size_t n, bool is_thin);
size_t gesvda_elements(size_t m, size_t n, bool is_double);

#endif
