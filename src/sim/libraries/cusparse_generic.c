/* cuSPARSE's generic routines, which take descriptors of matrices. The sizes are fitted to its answers. */
#include "sim/libraries/cusparse.h"

/* Sparse or dense. A vector is one column. */
struct matrix {
    size_t rows, columns, entries, batch;
    size_t index_bytes;
    int type;
    bool is_coordinates, is_row_major;
};

static int create(struct matrix **created, int64_t rows, int64_t columns, int64_t entries, struct matrix matrix) {
    REQUIRE(created && rows >= 0 && columns >= 0 && entries >= 0);
    matrix.rows = (size_t)rows;
    matrix.columns = (size_t)columns;
    matrix.entries = (size_t)entries;
    matrix.batch = 1;
    *created = NEW(struct matrix);
    **created = matrix;
    return OK;
}

#define INDEX_BYTES .index_bytes = index_type == SPARSE_INDEX_64 ? 8 : 4

#define CREATOR(kind, parameters, shape, ...)                               \
    CALL(cusparseCreate##kind, struct matrix **matrix, UNPACK parameters) { \
        INJECT();                                                           \
        return create(matrix, UNPACK shape, (struct matrix){__VA_ARGS__});  \
    }                                                                       \
    SAME_CALL(cusparseCreateConst##kind, cusparseCreate##kind);

#define SPARSE_ARRAYS int64_t rows, int64_t columns, int64_t entries, VALUES(first), VALUES(second), VALUES(values)
#define COMPRESSED (SPARSE_ARRAYS, int index_type, UNUSED int second_type, UNUSED int base, int type)

CREATOR(Csr, COMPRESSED, (rows, columns, entries), INDEX_BYTES, .type = type)
CREATOR(Csc, COMPRESSED, (rows, columns, entries), INDEX_BYTES, .type = type)
CREATOR(Coo, (SPARSE_ARRAYS, int index_type, UNUSED int base, int type), (rows, columns, entries), INDEX_BYTES,
        .type = type, .is_coordinates = true)
CREATOR(DnMat, (int64_t rows, int64_t columns, UNUSED int64_t step, VALUES(values), int type, int order),
        (rows, columns, 0), .type = type, .is_row_major = order == SPARSE_ROW_MAJOR)
CREATOR(DnVec, (int64_t rows, VALUES(values), int type), (rows, 1, 0), .type = type)

CALL(cusparseSpMatGetSize, const struct matrix *matrix, int64_t *rows, int64_t *columns, int64_t *entries) {
    INJECT();
    REQUIRE(matrix && rows && columns && entries);
    *rows = (int64_t)matrix->rows;
    *columns = (int64_t)matrix->columns;
    *entries = (int64_t)matrix->entries;
    return OK;
}

#define SET_BATCH(name)                            \
    CALL(name, struct matrix *matrix, int batch) { \
        INJECT();                                  \
        REQUIRE(matrix &&batch > 0);               \
        matrix->batch = (size_t)batch;             \
        return OK;                                 \
    }

/* Most routines split the entries into runs, and note the row at which each begins. */
static size_t runs_bytes(const struct matrix *a, size_t run) {
    return plus(times(round_up(times(a->entries, a->batch), run) / run, a->index_bytes), 2 * a->index_bytes - 1);
}

static size_t product_bytes(const struct matrix *a, const struct matrix *b, int compute_type, int algorithm) {
    bool is_mixed = a->type != compute_type;
    if (a->is_coordinates && !is_mixed && algorithm != SPMM_COO_2) return 0;
    if (b->columns == 1) return runs_bytes(a, a->is_coordinates || is_mixed || algorithm == SPMM_CSR_3 ? 256 : 1024);
    if (a->is_coordinates) {
        size_t for_96_entries =
            plus(times(b->columns, 3 * data_bytes(compute_type) + a->index_bytes), 19 * a->index_bytes);
        return times(a->entries / 96 + 1, for_96_entries);
    }
    if (is_mixed || algorithm == SPMM_CSR_3) return plus(times(plus(a->rows, a->columns), 4), 22);
    return runs_bytes(a, algorithm == SPMM_CSR_2 || (algorithm == SPMM_DEFAULT && b->is_row_major) ? 24 : 256);
}

/* A triangular solve keeps the matrix in another order, each row's level, and a copy of the right side. */
static size_t solve_bytes(const struct matrix *a, const struct matrix *result) {
    size_t each = data_bytes(a->type), index = a->index_bytes;
    size_t row = plus(20 + 4 * index + each + round_up(result->columns, 32) / 4, times(result->columns, each));
    return plus(plus(times(a->entries, each + index), times(a->rows, row)), 226 + 4 * index);
}

#define ONE_WAY UNUSED int transpose_a, VALUES(alpha)
#define TWO_WAYS UNUSED int transpose_a, UNUSED int transpose_b, VALUES(alpha)
#define PRODUCT const struct matrix *a, const struct matrix *b, VALUES(beta), struct matrix *c, HOW
#define SOLVE const struct matrix *a, const struct matrix *b, const struct matrix *c, HOW, VALUES(state)
#define HOW UNUSED int compute_type, UNUSED int algorithm

#define SIZE_QUERY(name, needed, ...)                                                            \
    CALL(cusparse##name##_bufferSize, const struct handle *handle, __VA_ARGS__, size_t *bytes) { \
        ENTER(handle);                                                                           \
        REQUIRE(a &&b &&c &&bytes);                                                              \
        *bytes = sparse_workspace(__func__, a->entries, needed);                                 \
        return OK;                                                                               \
    }

SIZE_QUERY(SpMV, plus(runs_bytes(a, 1024), a->type == compute_type ? 0 : times(c->rows, 4)), ONE_WAY, PRODUCT)
SIZE_QUERY(SpMM, product_bytes(a, b, compute_type, algorithm), TWO_WAYS, PRODUCT)
SIZE_QUERY(SDDMM, 1, TWO_WAYS, PRODUCT)
SIZE_QUERY(SpSV, solve_bytes(a, c), ONE_WAY, SOLVE)
SIZE_QUERY(SpSM, solve_bytes(a, c), TWO_WAYS, SOLVE)

static _Thread_local struct { size_t multiplications, entries; } expected;

/* Of the thread's next product of two sparse matrices, from one who knows their indices. Zeros end that. */
EXPORT void vramtrace_sim_expect_product(uint64_t multiplications, uint64_t entries);
void vramtrace_sim_expect_product(uint64_t multiplications, uint64_t entries) {
    expected.multiplications = multiplications;
    expected.entries = entries;
}

/* Otherwise the rows of b are taken to be equally long. */
static size_t multiplications(const struct matrix *a, const struct matrix *b) {
    if (expected.multiplications) return expected.multiplications;
    return b->rows ? round_up(times(a->entries, b->entries), b->rows) / b->rows : 0;
}

/* Each stage of a product of two sparse matrices is called twice: for its size, and then with the buffer. */
CALL(cusparseSpGEMM_workEstimation, const struct handle *handle, TWO_WAYS, PRODUCT, VALUES(state), size_t *bytes,
     const void *buffer) {
    REQUIRE(a && b && c && bytes);
    if (buffer) return routine_run(&codes, __func__, handle);
    ENTER(handle);
    *bytes = sparse_workspace(__func__, a->entries, plus(times(a->entries, 12), a->entries / 56 + 1024));
    return OK;
}

CALL(cusparseSpGEMM_compute, const struct handle *handle, TWO_WAYS, PRODUCT, VALUES(state), size_t *bytes,
     const void *buffer) {
    REQUIRE(a && b && c && bytes);
    size_t count = multiplications(a, b);
    c->entries = smaller(expected.entries ?: count, times(c->rows, c->columns));
    if (buffer) return routine_run(&codes, __func__, handle);
    ENTER(handle);
    size_t needed = plus(times(count, 2 * (8 + data_bytes(compute_type))), plus(times(a->rows, 8), 8192));
    *bytes = workspace_size(&(struct workspace){.kind = WORKSPACE_CUSPARSE,
                                                .problem = PROBLEM(__func__, compute_type),
                                                .operand_bytes = count,
                                                .bytes = needed,
                                                .is_estimate = !expected.multiplications,
                                                .may_be_more = expected.multiplications ? 0 : needed});
    return OK;
}

/* clang-format off */
DESTROY(cusparseDestroySpMat) DESTROY(cusparseDestroyDnMat) DESTROY(cusparseDestroyDnVec)
SET_BATCH(cusparseCsrSetStridedBatch) SET_BATCH(cusparseCooSetStridedBatch) SET_BATCH(cusparseDnMatSetStridedBatch)
IGNORED_CALL(cusparseCsrSetPointers) IGNORED_CALL(cusparseCscSetPointers) IGNORED_CALL(cusparseCooSetPointers)
IGNORED_CALL(cusparseSpMatSetValues) IGNORED_CALL(cusparseDnMatSetValues) IGNORED_CALL(cusparseDnVecSetValues)
IGNORED_CALL(cusparseSpMatSetAttribute)
DESCRIPTOR(cusparseSpSV_createDescr, cusparseSpSV_destroyDescr)
DESCRIPTOR(cusparseSpSM_createDescr, cusparseSpSM_destroyDescr)
DESCRIPTOR(cusparseSpGEMM_createDescr, cusparseSpGEMM_destroyDescr)
ROUTINE(cusparseSpMV) ROUTINE(cusparseSpMV_preprocess) ROUTINE(cusparseSpMM) ROUTINE(cusparseSpMM_preprocess)
ROUTINE(cusparseSDDMM) ROUTINE(cusparseSDDMM_preprocess) ROUTINE(cusparseSpGEMM_copy)
ROUTINE(cusparseSpSV_analysis) ROUTINE(cusparseSpSV_solve) ROUTINE(cusparseSpSM_analysis) ROUTINE(cusparseSpSM_solve)
