/* The cuBLASLt that the real cuDNN gets while it plans. cuDNN runs most 1x1 convolutions as matrix products, and leaves
 * those plans out of its list unless cuBLASLt offers an algorithm. Nothing is ever run here. */
#include <string.h>

#include "sim/common/calls.h"
#include "sim/libraries/abi.h"
#include "sim/libraries/math_abi.h"

#define ENTRY(name, ...)          \
    EXPORT int name(__VA_ARGS__); \
    int name(__VA_ARGS__)

/* Stands for every kind of descriptor, and is no larger than the smallest that a caller may hold itself. */
struct description {
    int type;
    uint64_t rows, columns;
    uint64_t batch, transposes_a, workspace_limit;
};

static int create(struct description **description) {
    *description = calloc(1, sizeof **description);
    return *description ? OK : BLAS_ALLOC_FAILED;
}

static int keep_if(bool is_wanted, uint64_t *field, const void *value, size_t bytes) {
    if (is_wanted) memcpy(memset(field, 0, sizeof *field), value, smaller(bytes, sizeof *field));
    return OK;
}

#define LIFETIME(kind)                                                                              \
    ENTRY(cublasLt##kind##Create, struct description **description) { return create(description); } \
    ENTRY(cublasLt##kind##Init_internal, struct description *description) {                         \
        *description = (struct description){0};                                                     \
        return OK;                                                                                  \
    }

#define ATTRIBUTES(kind, wanted, field)                                                                               \
    ENTRY(cublasLt##kind##SetAttribute, struct description *description, int name, const void *value, size_t bytes) { \
        return keep_if(name == (wanted), &description->field, value, bytes);                                          \
    }                                                                                                                 \
    ENTRY(cublasLt##kind##GetAttribute, void) { return BLAS_NOT_SUPPORTED; }                                          \
    ENTRY(cublasLt##kind##Destroy, void *description) {                                                               \
        free(description);                                                                                            \
        return OK;                                                                                                    \
    }

/* clang-format off */
LIFETIME(MatmulDesc) LIFETIME(MatmulPreference) LIFETIME(MatrixTransformDesc)
ATTRIBUTES(MatmulDesc, MATMUL_TRANSPOSES_A, transposes_a) ATTRIBUTES(MatrixLayout, LAYOUT_BATCH, batch)
ATTRIBUTES(MatmulPreference, PREFERENCE_WORKSPACE, workspace_limit) ATTRIBUTES(MatrixTransformDesc, -1, batch)

ENTRY(cublasLtCreate, struct description **handle) { return create(handle); }
/* clang-format on */

ENTRY(cublasLtDestroy, void *handle) {
    free(handle);
    return OK;
}

EXPORT size_t cublasLtGetVersion(void);
size_t cublasLtGetVersion(void) { return 130100; }

ENTRY(cublasLtGetProperty, int property, int *value) {
    *value = property == 0 ? 13 : property == 1;
    return OK;
}

ENTRY(cublasLtMatrixLayoutInit_internal, struct description *layout, UNUSED size_t size, int type, uint64_t rows,
      uint64_t columns) {
    *layout = (struct description){.type = type, .rows = rows, .columns = columns};
    return OK;
}

ENTRY(cublasLtMatrixLayoutCreate, struct description **layout, int type, uint64_t rows, uint64_t columns) {
    TRY(create(layout));
    return cublasLtMatrixLayoutInit_internal(*layout, sizeof **layout, type, rows, columns);
}

/* A deep product with too few tiles to fill the card is split along its depth, with a result in float32 for each part.
 * The tiles and the least depths are fitted to an H100. */
static size_t split_workspace(const struct description *result, uint64_t depth, bool is_float, size_t limit) {
    size_t tile_rows = is_float ? 128 : 64, least_depth = is_float ? 128 : 2048, waves = is_float ? 2 : 1;
    size_t tiles = round_up(result->rows, tile_rows) / tile_rows * (round_up(result->columns, 128) / 128);
    size_t part_bytes = times(times(result->rows, result->columns), sizeof(float));
    if (result->batch > 1 || depth < 1024 || !part_bytes) return 0;
    size_t parts = smaller(waves * (size_t)sim_settings()->multiprocessors / tiles, depth / least_depth);
    parts = smaller(parts, limit / part_bytes);
    return parts > 1 ? parts * part_bytes : 0;
}

ENTRY(cublasLtMatmulAlgoGetHeuristic, UNUSED void *handle, const struct description *product,
      const struct description *a, UNUSED void *b, const struct description *result, UNUSED void *d,
      const struct description *preference, int wanted, struct matmul_heuristic *out, int *count) {
    if (wanted < 1) return BLAS_INVALID_VALUE;
    uint64_t depth = product->transposes_a ? a->rows : a->columns;
    *out = (struct matmul_heuristic){
        .workspace = split_workspace(result, depth, a->type == REAL_32F, preference->workspace_limit), .waves = 1};
    *count = 1;
    return OK;
}
