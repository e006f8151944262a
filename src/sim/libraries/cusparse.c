/* cuSPARSE's handle, and its older routines, which take bare arrays. The sizes are fitted to its answers. */
#include "sim/libraries/cusparse.h"

#include <limits.h>

#include "sim/common/original.h"

/* clang-format off */
HANDLE(cusparseCreate, cusparseDestroy, CUSPARSE)
SETTING(cusparseSetStream, cusparseGetStream, void *, stream)
SETTING(cusparseSetPointerMode, cusparseGetPointerMode, int, pointer_mode)
DESCRIPTOR(cusparseCreateMatDescr, cusparseDestroyMatDescr)
IGNORED_CALL(cusparseSetMatType) IGNORED_CALL(cusparseSetMatIndexBase)
IGNORED_CALL(cusparseSetMatFillMode) IGNORED_CALL(cusparseSetMatDiagType)
DESCRIPTOR(cusparseCreateBsrsv2Info, cusparseDestroyBsrsv2Info)
DESCRIPTOR(cusparseCreateBsrsm2Info, cusparseDestroyBsrsm2Info)
ROUTINE(cusparseXcoo2csr) ROUTINE(cusparseXcsr2coo) ROUTINE(cusparseCreateIdentityPermutation)
ROUTINE(cusparseXcoosortByRow) ROUTINE(cusparseXcoosortByColumn) ROUTINE(cusparseXcsrsort)

/* Runs a routine whose result is one number, which goes to the host or the card as the handle says. */
static int run_for_number(const char *name, const struct handle *handle, int *result, int number) {
    /* clang-format on */
    REQUIRE(result);
    TRY(routine_run(&codes, name, handle));
    return cu->private->copy((char *)result, (char *)&number, sizeof number) ? codes.invalid_value : OK;
}

/* The real library tells the parts of its version without a handle. */
CALL(cusparseGetVersion, const struct handle *handle, int *version) {
    static void *_Atomic cache;
    ENTER(handle);
    REQUIRE(version);
    int (*get_part)(int, int *) = find_original(&cache, "cusparseGetProperty", __builtin_return_address(0));
    int parts[3];
    for (int i = 0; i < 3; i++) TRY(get_part(i, &parts[i]));
    *version = parts[0] * 1000 + parts[1] * 100 + parts[2];
    return OK;
}

#define INDICES(x) UNUSED const int *x##_rows, UNUSED const int *x##_columns
CALL(cusparseXcoosort_bufferSizeExt, const struct handle *handle, UNUSED int m, UNUSED int n, int entries, INDICES(a),
     size_t *bytes) {
    ENTER(handle);
    REQUIRE(bytes && entries >= 0);
    *bytes = sparse_workspace(__func__, (size_t)entries, 16 * (size_t)entries + (size_t)entries / 128 + 1024);
    return OK;
}

CALL(cusparseXcsrsort_bufferSizeExt, const struct handle *handle, int m, UNUSED int n, int entries, INDICES(a),
     size_t *bytes) {
    ENTER(handle);
    REQUIRE(bytes && m >= 0 && entries >= 0);
    *bytes = sparse_workspace(__func__, (size_t)entries, 8 * ((size_t)entries + (size_t)m) + (size_t)m / 128 + 2048);
    return OK;
}

/* The indices are not known here, so the two matrices are taken to share none. */
CALL(cusparseXcsrgeam2Nnz, const struct handle *handle, int m, int n, VALUES(a), int a_entries, INDICES(a), VALUES(b),
     int b_entries, INDICES(b), VALUES(c), UNUSED int *c_rows, int *entries) {
    REQUIRE(m >= 0 && n >= 0 && a_entries >= 0 && b_entries >= 0);
    size_t most = smaller((size_t)a_entries + (size_t)b_entries, (size_t)m * (size_t)n);
    return run_for_number(__func__, handle, entries, (int)smaller(most, INT_MAX));
}

#define NO_ZERO_PIVOT(name)                                                \
    CALL(name, const struct handle *handle, VALUES(info), int *position) { \
        return run_for_number(__func__, handle, position, -1);             \
    }

/* A transposed solve copies the blocks. */
static int block_solve_size(const char *name, int rows, int columns, int blocks, size_t copied_each, int *bytes) {
    REQUIRE(bytes && rows >= 0 && columns >= 0 && blocks >= 0);
    size_t flags = (size_t)rows * (round_up((size_t)columns, 8) / 2);
    size_t needed = plus(larger(12 * (size_t)rows, plus(times((size_t)blocks, copied_each), flags)), 2048);
    REQUIRE(needed <= INT_MAX);
    *bytes = (int)smaller(sparse_workspace(name, (size_t)blocks, needed), INT_MAX);
    return OK;
}

#define TERM(x) VALUES(x##_scale), VALUES(x), UNUSED int x##_entries, VALUES(x##_values), INDICES(x)
#define BLOCKS int blocks, VALUES(a), VALUES(a_values), INDICES(a), int side, VALUES(info), int *bytes
#define COPIED(type) (transpose ? times((size_t)side * (size_t)side, data_bytes(type)) : 0)

#define TYPED_ROUTINES(letter, type)                                                                                   \
    ROUTINE(cusparse##letter##bsrmv)                                                                                   \
    ROUTINE(cusparse##letter##bsrmm)                                                                                   \
    ROUTINE(cusparse##letter##bsrsv2_analysis)                                                                         \
    ROUTINE(cusparse##letter##bsrsv2_solve)                                                                            \
    ROUTINE(cusparse##letter##bsrsm2_analysis)                                                                         \
    ROUTINE(cusparse##letter##bsrsm2_solve)                                                                            \
    ROUTINE(cusparse##letter##csrgeam2)                                                                                \
    CALL(cusparse##letter##bsrsv2_bufferSize, const struct handle *handle, UNUSED int direction, int transpose,        \
         int rows, BLOCKS) {                                                                                           \
        ENTER(handle);                                                                                                 \
        return block_solve_size(__func__, rows, 1, blocks, COPIED(type), bytes);                                       \
    }                                                                                                                  \
    CALL(cusparse##letter##bsrsm2_bufferSize, const struct handle *handle, UNUSED int direction, int transpose,        \
         UNUSED int transpose_x, int rows, int columns, BLOCKS) {                                                      \
        ENTER(handle);                                                                                                 \
        return block_solve_size(__func__, rows, columns, blocks, COPIED(type), bytes);                                 \
    }                                                                                                                  \
    CALL(cusparse##letter##csrgeam2_bufferSizeExt, const struct handle *handle, int m, UNUSED int n, TERM(a), TERM(b), \
         VALUES(c), VALUES(c_values), INDICES(c), size_t *bytes) {                                                     \
        ENTER(handle);                                                                                                 \
        REQUIRE(bytes &&m >= 0);                                                                                       \
        *bytes = sparse_workspace(__func__, (size_t)m, (size_t)m / 256 + 512);                                         \
        return OK;                                                                                                     \
    }

EACH_LETTER(TYPED_ROUTINES)
NO_ZERO_PIVOT(cusparseXbsrsv2_zeroPivot)
NO_ZERO_PIVOT(cusparseXbsrsm2_zeroPivot)
