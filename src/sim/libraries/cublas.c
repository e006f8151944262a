/* cuBLAS and cuBLASLt. Each routine is one kernel launch. PyTorch supplies the workspaces, so handles take none. */
#include <string.h>

#include "sim/common/original.h"
#include "sim/libraries/abi.h"
#include "sim/libraries/math_abi.h"
#include "sim/libraries/routine.h"

static const struct status_codes codes = {BLAS_NOT_INITIALIZED, BLAS_ALLOC_FAILED, BLAS_INVALID_VALUE,
                                          BLAS_EXECUTION_FAILED};

/* A result on the card reads as zero by itself. One on the host must be written. */
static int run_for_result(const char *name, const struct handle *handle, void *result, size_t bytes) {
    TRY(routine_run(&codes, name, handle));
    if (result && handle->pointer_mode == BLAS_POINTERS_ON_HOST) memset(result, 0, bytes);
    return OK;
}

static int run_for_info(const char *name, const struct handle *handle, int *info) {
    if (info) *info = 0;
    return routine_run(&codes, name, handle);
}

/* Most routines have a twin whose sizes are 64 bits wide. */
#define WIDE(name) SAME_CALL(cublas##name##_64, cublas##name);
#define BLAS(name) ROUTINE(cublas##name) WIDE(name)
#define REALS(X, name) X(S##name) X(D##name)
#define COMPLEXES(X, name) X(C##name) X(Z##name)
#define REAL(name) REALS(BLAS, name)
#define COMPLEX(name) COMPLEXES(BLAS, name)
#define ALL(name) REAL(name) COMPLEX(name)
#define NARROW(name) ROUTINE(cublas##name)
#define ALL_NARROW(name) REALS(NARROW, name) COMPLEXES(NARROW, name)

#define WITH_RESULT(name, bytes, ...)                                            \
    CALL(cublas##name, const struct handle *handle, UNUSED int n, __VA_ARGS__) { \
        return run_for_result(__func__, handle, result, bytes);                  \
    }                                                                            \
    WIDE(name)
#define REDUCTION(name, bytes) WITH_RESULT(name, bytes, ARRAY(x), void *result)
#define DOT(name, bytes) WITH_RESULT(name, bytes, ARRAY(x), ARRAY(y), void *result)
#define TYPED(x) VALUES(x), UNUSED int x##_type, UNUSED int x##_step
#define ANY_TYPE(name, ...) WITH_RESULT(name, data_bytes(result_type), __VA_ARGS__, void *result, int result_type)

/* Among zeros, the first is both the largest and the smallest. */
#define POSITION(name, integer, ...)                                                                      \
    CALL(name, const struct handle *handle, integer n, __VA_ARGS__, integer *result) {                    \
        TRY(routine_run(&codes, __func__, handle));                                                       \
        integer first = n > 0;                                                                            \
        return cu->private->copy((char *)result, (char *)&first, sizeof first) ? BLAS_INVALID_VALUE : OK; \
    }
#define POSITIONS(name, ...)                                  \
    POSITION(cublas##name, int, __VA_ARGS__, UNUSED int step) \
    POSITION(cublas##name##_64, int64_t, __VA_ARGS__, UNUSED int64_t step)
#define EXTREMES(letter) POSITIONS(I##letter##amax_v2, VALUES(x)) POSITIONS(I##letter##amin_v2, VALUES(x))

#define SOLVERS(letter, type)                                                                                          \
    CALL(cublas##letter##getrsBatched, const struct handle *handle, UNUSED int transpose, UNUSED int n,                \
         UNUSED int columns, ARRAY(a), VALUES(pivots), ARRAY(b), int *info) {                                          \
        return run_for_info(__func__, handle, info);                                                                   \
    }                                                                                                                  \
    CALL(cublas##letter##geqrfBatched, const struct handle *handle, UNUSED int m, UNUSED int n, ARRAY(a), VALUES(tau), \
         int *info) {                                                                                                  \
        return run_for_info(__func__, handle, info);                                                                   \
    }                                                                                                                  \
    CALL(cublas##letter##gelsBatched, const struct handle *handle, UNUSED int transpose, UNUSED int m, UNUSED int n,   \
         UNUSED int columns, ARRAY(a), ARRAY(c), int *info) {                                                          \
        return run_for_info(__func__, handle, info);                                                                   \
    }

/* Matrices are stored by columns. A vector with a step is a matrix of one row. */
static int copy_matrix(int rows, int columns, int bytes, char *from, int from_step, char *to, int to_step,
                       void *stream) {
    REQUIRE(rows >= 0 && columns >= 0 && bytes > 0 && from_step > 0 && to_step > 0);
    if (!rows || !columns) return OK;
    struct copy_2d copy = {
        .from = {.memory_type = MEMORY_UNIFIED, .device = from, .pitch = (size_t)from_step * (size_t)bytes},
        .to = {.memory_type = MEMORY_UNIFIED, .device = to, .pitch = (size_t)to_step * (size_t)bytes},
        .width = (size_t)rows * (size_t)bytes,
        .height = (size_t)columns,
    };
    return client_use_context() || cu->cuMemcpy2DAsync(&copy, stream) ? BLAS_EXECUTION_FAILED : OK;
}

#define ENDS int bytes, char *from, int from_step, char *to, int to_step
#define COPY(name, rows, stream, ...)                                                   \
    CALL(name, __VA_ARGS__) {                                                           \
        INJECT();                                                                       \
        return copy_matrix(rows, columns, bytes, from, from_step, to, to_step, stream); \
    }
#define COPIES(way)                                                            \
    COPY(cublas##way##Vector, 1, NULL, int columns, ENDS)                      \
    COPY(cublas##way##VectorAsync, 1, stream, int columns, ENDS, void *stream) \
    COPY(cublas##way##Matrix, rows, NULL, int rows, int columns, ENDS)         \
    COPY(cublas##way##MatrixAsync, rows, stream, int rows, int columns, ENDS, void *stream)

#define LT_DESCRIPTOR(name)                                     \
    DESCRIPTOR(cublasLt##name##Create, cublasLt##name##Destroy) \
    IGNORED_CALL(cublasLt##name##SetAttribute)                  \
    UNIMPLEMENTED(cublasLt##name##GetAttribute, BLAS_NOT_SUPPORTED)

/* clang-format off */
HANDLE(cublasCreate_v2, cublasDestroy_v2, CUBLAS) HANDLE(cublasLtCreate, cublasLtDestroy, CUBLAS_LT)
SETTING(cublasSetStream_v2, cublasGetStream_v2, void *, stream)
SETTING(cublasSetPointerMode_v2, cublasGetPointerMode_v2, int, pointer_mode)
SETTING(cublasSetMathMode, cublasGetMathMode, int, math_mode)
IGNORED_CALL(cublasSetWorkspace_v2) IGNORED_CALL(cublasSetAtomicsMode) IGNORED_CALL(cublasSetSmCountTarget)
IGNORED_CALL(cublasSetEmulationStrategy)
COPIES(Set) COPIES(Get)

ALL(axpy_v2) ALL(copy_v2) ALL(scal_v2) ALL(swap_v2) ALL(rot_v2) REAL(rotm_v2)
ALL_NARROW(rotg_v2) REALS(NARROW, rotmg_v2) BLAS(Csscal_v2) BLAS(Zdscal_v2) BLAS(Csrot_v2) BLAS(Zdrot_v2)
BLAS(AxpyEx) BLAS(CopyEx) BLAS(ScalEx) BLAS(SwapEx) BLAS(RotEx) BLAS(RotmEx) NARROW(RotgEx) NARROW(RotmgEx)
DOT(Sdot_v2, 4) DOT(Ddot_v2, 8) DOT(Cdotu_v2, 8) DOT(Cdotc_v2, 8) DOT(Zdotu_v2, 16) DOT(Zdotc_v2, 16)
REDUCTION(Snrm2_v2, 4) REDUCTION(Dnrm2_v2, 8) REDUCTION(Scnrm2_v2, 4) REDUCTION(Dznrm2_v2, 8)
REDUCTION(Sasum_v2, 4) REDUCTION(Dasum_v2, 8) REDUCTION(Scasum_v2, 4) REDUCTION(Dzasum_v2, 8)
ANY_TYPE(DotEx, TYPED(x), TYPED(y)) ANY_TYPE(DotcEx, TYPED(x), TYPED(y))
ANY_TYPE(Nrm2Ex, TYPED(x)) ANY_TYPE(AsumEx, TYPED(x))
EXTREMES(s) EXTREMES(d) EXTREMES(c) EXTREMES(z)
POSITIONS(IamaxEx, VALUES(x), UNUSED int type) POSITIONS(IaminEx, VALUES(x), UNUSED int type)

ALL(gemv_v2) ALL(gemvBatched) ALL(gemvStridedBatched) ALL(gbmv_v2) ALL(symv_v2) ALL(syr_v2) ALL(syr2_v2)
ALL(trmv_v2) ALL(trsv_v2) ALL(tbmv_v2) ALL(tbsv_v2) ALL(tpmv_v2) ALL(tpsv_v2)
REAL(ger_v2) REAL(sbmv_v2) REAL(spmv_v2) REAL(spr_v2) REAL(spr2_v2)
COMPLEX(gerc_v2) COMPLEX(geru_v2) COMPLEX(hemv_v2) COMPLEX(her_v2) COMPLEX(her2_v2)
COMPLEX(hbmv_v2) COMPLEX(hpmv_v2) COMPLEX(hpr_v2) COMPLEX(hpr2_v2)
BLAS(HSHgemvBatched) BLAS(HSSgemvBatched) BLAS(TSTgemvBatched) BLAS(TSSgemvBatched)
BLAS(HSHgemvStridedBatched) BLAS(HSSgemvStridedBatched) BLAS(TSTgemvStridedBatched) BLAS(TSSgemvStridedBatched)

ALL(gemm_v2) ALL(gemmBatched) ALL(gemmStridedBatched) ALL(geam) ALL(dgmm) REAL(gemmGroupedBatched)
ALL(symm_v2) ALL(syrk_v2) ALL(syr2k_v2) ALL(syrkx) ALL(trmm_v2) ALL(trsm_v2) ALL(trsmBatched)
COMPLEX(gemm3m) COMPLEX(hemm_v2) COMPLEX(herk_v2) COMPLEX(her2k_v2) COMPLEX(herkx)
BLAS(Hgemm) BLAS(HgemmBatched) BLAS(HgemmStridedBatched) BLAS(Cgemm3mBatched) BLAS(Cgemm3mStridedBatched)
BLAS(SgemmEx) BLAS(CgemmEx) BLAS(Cgemm3mEx) BLAS(CherkEx) BLAS(Cherk3mEx) BLAS(CsyrkEx) BLAS(Csyrk3mEx)
BLAS(GemmEx) BLAS(GemmBatchedEx) BLAS(GemmStridedBatchedEx) BLAS(GemmGroupedBatchedEx) NARROW(Uint8gemmBias)

ALL_NARROW(getrfBatched) ALL_NARROW(getriBatched) ALL_NARROW(matinvBatched) ALL_NARROW(tpttr) ALL_NARROW(trttp)
EACH_LETTER(SOLVERS)

LT_DESCRIPTOR(MatmulDesc) LT_DESCRIPTOR(MatrixLayout) LT_DESCRIPTOR(MatmulPreference) LT_DESCRIPTOR(MatrixTransformDesc)
IGNORED_CALL(cublasLtMatmulAlgoInit) IGNORED_CALL(cublasLtMatmulAlgoConfigSetAttribute)

/* The real library needs no handle for this. */
CALL(cublasGetVersion_v2, VALUES(handle), int *version) {
    /* clang-format on */
    static void *_Atomic cache;
    INJECT();
    __typeof__(cublasGetVersion_v2) *original = find_original(&cache, __func__, __builtin_return_address(0));
    return original(NULL, version);
}

#define MATRIX(x) VALUES(x), VALUES(x##_layout)
#define PRODUCT VALUES(operation), VALUES(a), VALUES(b), VALUES(c), VALUES(d)

CALL(cublasLtMatmul, VALUES(handle), VALUES(operation), VALUES(alpha), MATRIX(a), MATRIX(b), VALUES(beta), MATRIX(c),
     MATRIX(d), VALUES(algorithm), VALUES(workspace), UNUSED size_t workspace_bytes, void *stream) {
    return routine_launch(&codes, __func__, stream);
}

CALL(cublasLtMatrixTransform, VALUES(handle), VALUES(operation), VALUES(alpha), MATRIX(a), VALUES(beta), MATRIX(b),
     MATRIX(c), void *stream) {
    return routine_launch(&codes, __func__, stream);
}

/* There is one algorithm, whose number and settings are all zero. */
static const struct matmul_heuristic only_algorithm = {.waves = 1};

CALL(cublasLtMatmulAlgoGetHeuristic, void *handle, PRODUCT, VALUES(preference), int wanted,
     struct matmul_heuristic *results, int *count) {
    ENTER(handle);
    REQUIRE(wanted >= 1 && results && count);
    *results = only_algorithm;
    *count = 1;
    return OK;
}

CALL(cublasLtMatmulAlgoCheck, void *handle, PRODUCT, VALUES(algorithm), struct matmul_heuristic *result) {
    ENTER(handle);
    REQUIRE(result);
    *result = only_algorithm;
    return OK;
}

CALL(cublasLtMatmulAlgoConfigGetAttribute, VALUES(algorithm), UNUSED int attribute, void *value, size_t bytes,
     size_t *written) {
    INJECT();
    REQUIRE(bytes ? value != NULL : written != NULL);
    if (bytes) memset(value, 0, bytes);
    if (written) *written = bytes ?: sizeof(uint32_t);
    return OK;
}
