/* cuBLAS and cuBLASLt. Each routine is one kernel launch. PyTorch supplies the workspaces, so handles take none. */
#include <string.h>

#include "sim/libraries/abi.h"
#include "sim/libraries/library.h"

#define ENTER(handle) \
    INJECT();         \
    if (!(handle)) return BLAS_NOT_INITIALIZED

static int create(struct handle **handle) {
    if (!handle) return BLAS_INVALID_VALUE;
    int status = handle_create(handle);
    return !status ? OK : status == OUT_OF_MEMORY ? BLAS_ALLOC_FAILED : BLAS_NOT_INITIALIZED;
}

CALL(cublasCreate_v2, struct handle **handle) {
    INJECT();
    return create(handle);
}

CALL(cublasLtCreate, struct handle **handle) {
    INJECT();
    return create(handle);
}

#define DESTROY(name)          \
    CALL(name, void *object) { \
        ENTER(object);         \
        free(object);          \
        return OK;             \
    }

#define SETTING(setter, getter, type, field)           \
    CALL(setter, struct handle *handle, type value) {  \
        ENTER(handle);                                 \
        handle->field = value;                         \
        return OK;                                     \
    }                                                  \
    CALL(getter, struct handle *handle, type *value) { \
        ENTER(handle);                                 \
        *value = handle->field;                        \
        return OK;                                     \
    }

static int launch(const char *name, void *stream) {
    TRY(sim_injected(name));
    return library_launch(name, stream, false) ? BLAS_EXECUTION_FAILED : OK;
}

static int run(const char *name, const struct handle *handle) {
    return handle ? launch(name, handle->stream) : BLAS_NOT_INITIALIZED;
}

/* A result on the card reads as zero by itself. One on the host must be written. */
static int run_for_result(const char *name, const struct handle *handle, void *result, size_t bytes) {
    TRY(run(name, handle));
    if (result && handle->pointer_mode == BLAS_POINTERS_ON_HOST) memset(result, 0, bytes);
    return OK;
}

static int run_for_info(const char *name, const struct handle *handle, int *info) {
    if (info) *info = 0;
    return run(name, handle);
}

/* These declare only the arguments that they read. */
#define ROUTINE(name) \
    CALL(name, const struct handle *handle) { return run(#name, handle); }
#define EACH_TYPE(name) ROUTINE(cublasS##name) ROUTINE(cublasD##name) ROUTINE(cublasC##name) ROUTINE(cublasZ##name)

#define VECTOR(x) UNUSED const void *x, UNUSED int x##_step

#define REDUCTION(name, bytes)                                                       \
    CALL(name, const struct handle *handle, UNUSED int n, VECTOR(x), void *result) { \
        return run_for_result(#name, handle, result, bytes);                         \
    }

#define DOT(name, bytes)                                                                        \
    CALL(name, const struct handle *handle, UNUSED int n, VECTOR(x), VECTOR(y), void *result) { \
        return run_for_result(#name, handle, result, bytes);                                    \
    }

#define SOLVERS(type)                                                                                              \
    CALL(cublas##type##getrsBatched, const struct handle *handle, UNUSED int transpose, UNUSED int n,              \
         UNUSED int columns, VECTOR(a), UNUSED const int *pivots, VECTOR(b), int *info) {                          \
        return run_for_info(__func__, handle, info);                                                               \
    }                                                                                                              \
    CALL(cublas##type##geqrfBatched, const struct handle *handle, UNUSED int m, UNUSED int n, VECTOR(a),           \
         UNUSED void *tau, int *info) {                                                                            \
        return run_for_info(__func__, handle, info);                                                               \
    }                                                                                                              \
    CALL(cublas##type##gelsBatched, const struct handle *handle, UNUSED int transpose, UNUSED int m, UNUSED int n, \
         UNUSED int columns, VECTOR(a), VECTOR(c), int *info) {                                                    \
        return run_for_info(__func__, handle, info);                                                               \
    }

/* cuBLASLt's descriptors say how to compute, which does not matter here. */
#define LT_DESCRIPTOR(name)                           \
    CALL(cublasLt##name##Create, void **descriptor) { \
        INJECT();                                     \
        *descriptor = sim_allocate(512);              \
        return OK;                                    \
    }                                                 \
    DESTROY(cublasLt##name##Destroy)                  \
    IGNORED_CALL(cublasLt##name##SetAttribute)        \
    UNIMPLEMENTED(cublasLt##name##GetAttribute, BLAS_NOT_SUPPORTED)

/* clang-format off */
DESTROY(cublasDestroy_v2) DESTROY(cublasLtDestroy)
SETTING(cublasSetStream_v2, cublasGetStream_v2, void *, stream)
SETTING(cublasSetPointerMode_v2, cublasGetPointerMode_v2, int, pointer_mode)
SETTING(cublasSetMathMode, cublasGetMathMode, int, math_mode)
IGNORED_CALL(cublasSetWorkspace_v2) IGNORED_CALL(cublasSetAtomicsMode) IGNORED_CALL(cublasSetSmCountTarget)

EACH_TYPE(axpy_v2) EACH_TYPE(copy_v2) EACH_TYPE(scal_v2) EACH_TYPE(swap_v2) EACH_TYPE(gemv_v2) EACH_TYPE(trsv_v2)
EACH_TYPE(gemm_v2) EACH_TYPE(gemmBatched) EACH_TYPE(gemmStridedBatched) EACH_TYPE(geam) EACH_TYPE(dgmm)
EACH_TYPE(symm_v2) EACH_TYPE(syrk_v2) EACH_TYPE(trmm_v2) EACH_TYPE(trsm_v2) EACH_TYPE(trsmBatched)
EACH_TYPE(getrfBatched) EACH_TYPE(getriBatched)
ROUTINE(cublasSger_v2) ROUTINE(cublasDger_v2) ROUTINE(cublasHgemm) ROUTINE(cublasHgemmStridedBatched)
ROUTINE(cublasSgemmEx) ROUTINE(cublasGemmEx) ROUTINE(cublasGemmBatchedEx) ROUTINE(cublasGemmStridedBatchedEx)
DOT(cublasSdot_v2, 4) DOT(cublasDdot_v2, 8)
DOT(cublasCdotu_v2, 8) DOT(cublasCdotc_v2, 8) DOT(cublasZdotu_v2, 16) DOT(cublasZdotc_v2, 16)
REDUCTION(cublasSnrm2_v2, 4) REDUCTION(cublasDnrm2_v2, 8) REDUCTION(cublasSasum_v2, 4) REDUCTION(cublasDasum_v2, 8)
SOLVERS(S) SOLVERS(D) SOLVERS(C) SOLVERS(Z)
LT_DESCRIPTOR(MatmulDesc) LT_DESCRIPTOR(MatrixLayout) LT_DESCRIPTOR(MatmulPreference)

CALL(cublasDotEx, const struct handle *handle) {
    /* clang-format on */
    if (handle && handle->pointer_mode == BLAS_POINTERS_ON_HOST) return BLAS_NOT_SUPPORTED;
    return run(__func__, handle);
}

#define MATRIX(x) UNUSED const void *x, UNUSED void *x##_layout

CALL(cublasLtMatmul, UNUSED void *handle, UNUSED void *operation, UNUSED const void *alpha, MATRIX(a), MATRIX(b),
     UNUSED const void *beta, MATRIX(c), MATRIX(d), UNUSED const void *algorithm, UNUSED void *workspace,
     UNUSED size_t workspace_bytes, void *stream) {
    return launch(__func__, stream);
}

CALL(cublasLtMatmulAlgoGetHeuristic, void *handle, UNUSED void *operation, UNUSED void *a, UNUSED void *b,
     UNUSED void *c, UNUSED void *d, UNUSED void *preference, int wanted, struct matmul_heuristic *results,
     int *count) {
    ENTER(handle);
    if (wanted < 1 || !results || !count) return BLAS_INVALID_VALUE;
    *results = (struct matmul_heuristic){.waves = 1};
    *count = 1;
    return OK;
}
