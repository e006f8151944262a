/* cuSOLVER's dense routines. The caller asks for each workspace's size, and allocates it. */
#include <limits.h>
#include <string.h>

#include "sim/libraries/cusolver_sizes.h"
#include "sim/libraries/math_abi.h"
#include "sim/libraries/routine.h"

static const struct status_codes codes = {MATH_NOT_INITIALIZED, MATH_ALLOC_FAILED, MATH_INVALID_VALUE,
                                          MATH_EXECUTION_FAILED};

/* No card holds a matrix this large, and below it the model's arithmetic cannot overflow. */
#define MOST_ELEMENTS ((size_t)1 << 48)

struct query {
    const char *routine;
    const struct handle *handle;
    int type;
    int64_t m, n, batch;
};

static int answer(struct query query, size_t needed, size_t *bytes) {
    TRY(sim_injected(query.routine));
    if (!query.handle) return codes.not_initialized;
    REQUIRE(bytes && query.m >= 0 && query.n >= 0 && query.batch >= 0);
    size_t elements = times(times((size_t)query.m, (size_t)query.n), (size_t)query.batch);
    REQUIRE(elements <= MOST_ELEMENTS);
    *bytes = workspace_size(&(struct workspace){.kind = WORKSPACE_CUSOLVER,
                                                .problem = PROBLEM(query.routine, query.type, query.m, query.n),
                                                .operand_bytes = elements * data_bytes(query.type),
                                                .bytes = needed});
    return OK;
}

/* The routines that are named after a type count elements, in an int. */
static int answer_in_elements(struct query query, size_t needed, int *elements) {
    size_t bytes, each = data_bytes(query.type);
    REQUIRE(elements && needed <= INT_MAX);
    TRY(answer(query, needed * each, &bytes));
    *elements = (int)smaller(round_up(bytes, each) / each, INT_MAX);
    return OK;
}

static int answer_for_both(struct query query, size_t needed, size_t *bytes, size_t *host_bytes) {
    REQUIRE(host_bytes);
    *host_bytes = 0;
    return answer(query, needed, bytes);
}

#define AS_SIZE(number) ((size_t)(number))
#define IN_ELEMENTS(bytes, type) (round_up(bytes, data_bytes(type)) / data_bytes(type))

#define SIZE_QUERY(name, type, parameters, shape, needed)                                                  \
    CALL(name##_bufferSize, const struct handle *handle, UNPACK parameters) {                              \
        return answer_in_elements((struct query){__func__, handle, type, UNPACK shape}, needed, elements); \
    }
#define SIZED(name, ...) ROUTINE(name) SIZE_QUERY(name, __VA_ARGS__)

#define SVD_ARRAYS ARRAY(a), VALUES(s), ARRAY(u), ARRAY(v)
#define STRIDE(x) UNUSED long long x##_stride
#define GESVDA_OPERANDS                                                                                               \
    UNUSED int job, UNUSED int rank, UNUSED int m, UNUSED int n, ARRAY(a), STRIDE(a), VALUES(s), STRIDE(s), ARRAY(u), \
        STRIDE(u), ARRAY(v), STRIDE(v)

#define FACTORIZATIONS(letter, type)                                                                                \
    SIZED(cusolverDn##letter##getrf, type, (int m, int n, ARRAY(a), int *elements), (m, n, 1),                      \
          IN_ELEMENTS(getrf_bytes(AS_SIZE(m), AS_SIZE(n)), type))                                                   \
    SIZED(cusolverDn##letter##potrf, type, (int fill, int n, ARRAY(a), int *elements), (n, n, 1),                   \
          IN_ELEMENTS(potrf_bytes(AS_SIZE(n), fill == FILL_UPPER, data_bytes(type)), type))                         \
    SIZED(cusolverDn##letter##sytrf, type, (int n, ARRAY(a), int *elements), (n, n, 1), sytrf_elements(AS_SIZE(n))) \
    SIZED(cusolverDn##letter##geqrf, type, (int m, int n, ARRAY(a), int *elements), (m, n, 1),                      \
          geqrf_elements(AS_SIZE(m), AS_SIZE(n)))                                                                   \
    ROUTINE(cusolverDn##letter##getrs)                                                                              \
    ROUTINE(cusolverDn##letter##potrs)                                                                              \
    ROUTINE(cusolverDn##letter##potrfBatched)                                                                       \
    ROUTINE(cusolverDn##letter##potrsBatched)

#define SINGULAR_VALUES(letter, type)                                                                                \
    SIZED(cusolverDn##letter##gesvd, type, (int m, int n, int *elements), (m, n, 1),                                 \
          gesvd_elements(AS_SIZE(m), AS_SIZE(n)))                                                                    \
    SIZED(cusolverDn##letter##gesvdj, type, (UNUSED int job, int is_thin, int m, int n, SVD_ARRAYS, int *elements),  \
          (m, n, 1), gesvdj_elements(AS_SIZE(m), AS_SIZE(n), is_thin))                                               \
    SIZED(cusolverDn##letter##gesvdjBatched, type,                                                                   \
          (UNUSED int job, int m, int n, SVD_ARRAYS, int *elements, VALUES(options), int batch), (m, n, batch), 992) \
    SIZE_QUERY(                                                                                                      \
        cusolverDn##letter##gesvdaStridedBatched, type, (GESVDA_OPERANDS, int *elements, int batch), (m, n, batch),  \
        times(AS_SIZE(batch), gesvda_elements(AS_SIZE(m), AS_SIZE(n), type == REAL_64F || type == COMPLEX_64F)))     \
    CALL(cusolverDn##letter##gesvdaStridedBatched, const struct handle *handle, GESVDA_OPERANDS, ARRAY(work),        \
         VALUES(info), double *residuals, int batch) {                                                               \
        if (residuals && batch > 0) memset(residuals, 0, AS_SIZE(batch) * sizeof *residuals);                        \
        return routine_run(&codes, __func__, handle);                                                                \
    }

#define EIGEN_OPERANDS UNUSED int job, UNUSED int fill, int n, ARRAY(a), VALUES(w), int *elements

/* Real routines say "orthogonal" and "symmetric", and complex ones "unitary" and "Hermitian". */
#define NAMED_BY_KIND(letter, type, orthogonal, symmetric)                                                        \
    SIZED(cusolverDn##letter##orthogonal##gqr, type, (int m, int n, int k, ARRAY(a), VALUES(tau), int *elements), \
          (m, n, 1), orgqr_elements(AS_SIZE(m), AS_SIZE(n), AS_SIZE(k)))                                          \
    SIZED(cusolverDn##letter##orthogonal##mqr, type,                                                              \
          (int side, UNUSED int transpose, int m, int n, int k, ARRAY(a), VALUES(tau), ARRAY(c), int *elements),  \
          (m, n, 1), ormqr_elements(AS_SIZE(m), AS_SIZE(n), AS_SIZE(k), side == SIDE_RIGHT))                      \
    SIZED(cusolverDn##letter##symmetric##evd, type, (EIGEN_OPERANDS), (n, n, 1), syevd_elements(AS_SIZE(n)))      \
    SIZED(cusolverDn##letter##symmetric##evj, type, (EIGEN_OPERANDS), (n, n, 1), syevj_elements(AS_SIZE(n)))      \
    SIZED(cusolverDn##letter##symmetric##evjBatched, type, (EIGEN_OPERANDS, VALUES(options), int batch),          \
          (n, n, batch), syevj_batch_elements(AS_SIZE(n), AS_SIZE(batch)))

/* The routines for any type count bytes, on the card and on the host. */
#define GENERIC(name, parameters, shape, needed)                                                                 \
    ROUTINE(cusolverDnX##name)                                                                                   \
    CALL(cusolverDnX##name##_bufferSize, const struct handle *handle, UNPACK parameters) {                       \
        return answer_for_both((struct query){__func__, handle, type, UNPACK shape}, needed, bytes, host_bytes); \
    }

#define IN_BYTES(elements) plus(times(elements, data_bytes(type)), 128)
#define MATRIX int type, VALUES(a), UNUSED int64_t a_step
#define TYPED(x) UNUSED int x##_type, VALUES(x)
#define TYPED_MATRIX(x) TYPED(x), UNUSED int64_t x##_step
#define ANSWERS size_t *bytes, size_t *host_bytes
#define COMPUTED UNUSED int compute_type, ANSWERS
#define SYEVD_OPERANDS VALUES(options), UNUSED int job, UNUSED int fill, int64_t n, MATRIX, TYPED(w), COMPUTED

/* clang-format off */
HANDLE(cusolverDnCreate, cusolverDnDestroy, CUSOLVER)
SETTING(cusolverDnSetStream, cusolverDnGetStream, void *, stream)
SETTING(cusolverDnSetMathMode, cusolverDnGetMathMode, int, math_mode)
IGNORED_CALL(cusolverDnSetDeterministicMode) IGNORED_CALL(cusolverDnSetEmulationStrategy)

DESCRIPTOR(cusolverDnCreateParams, cusolverDnDestroyParams) IGNORED_CALL(cusolverDnSetAdvOptions)
DESCRIPTOR(cusolverDnCreateGesvdjInfo, cusolverDnDestroyGesvdjInfo) IGNORED_CALL(cusolverDnXgesvdjSetTolerance)
IGNORED_CALL(cusolverDnXgesvdjSetMaxSweeps) IGNORED_CALL(cusolverDnXgesvdjSetSortEig)
DESCRIPTOR(cusolverDnCreateSyevjInfo, cusolverDnDestroySyevjInfo) IGNORED_CALL(cusolverDnXsyevjSetTolerance)
IGNORED_CALL(cusolverDnXsyevjSetMaxSweeps) IGNORED_CALL(cusolverDnXsyevjSetSortEig)

EACH_LETTER(FACTORIZATIONS) EACH_LETTER(SINGULAR_VALUES)
NAMED_BY_KIND(S, REAL_32F, or, sy) NAMED_BY_KIND(C, COMPLEX_32F, un, he)
NAMED_BY_KIND(D, REAL_64F, or, sy) NAMED_BY_KIND(Z, COMPLEX_64F, un, he)

GENERIC(getrf, (VALUES(options), int64_t m, int64_t n, MATRIX, COMPUTED), (m, n, 1),
        getrf_bytes(AS_SIZE(m), AS_SIZE(n)))
GENERIC(potrf, (VALUES(options), int fill, int64_t n, MATRIX, COMPUTED), (n, n, 1),
        potrf_bytes(AS_SIZE(n), fill == FILL_UPPER, data_bytes(type)))
GENERIC(geqrf, (VALUES(options), int64_t m, int64_t n, MATRIX, TYPED(tau), COMPUTED), (m, n, 1),
        IN_BYTES(geqrf_elements(AS_SIZE(m), AS_SIZE(n))))
GENERIC(syevd, (SYEVD_OPERANDS), (n, n, 1), IN_BYTES(syevd_elements(AS_SIZE(n))))
GENERIC(syevBatched, (SYEVD_OPERANDS, int64_t batch), (n, n, batch),
        IN_BYTES(syev_batch_elements(AS_SIZE(n), AS_SIZE(batch))))
GENERIC(geev, (VALUES(options), UNUSED int left, UNUSED int right, int64_t n, MATRIX, TYPED(w), TYPED_MATRIX(l),
               TYPED_MATRIX(r), COMPUTED), (n, n, 1), IN_BYTES(geev_elements(AS_SIZE(n))))
GENERIC(sytrs, (UNUSED int fill, int64_t n, UNUSED int64_t columns, MATRIX, VALUES(pivots), TYPED_MATRIX(b), ANSWERS),
        (n, n, 1), 0)
ROUTINE(cusolverDnXgetrs) ROUTINE(cusolverDnXpotrs)
