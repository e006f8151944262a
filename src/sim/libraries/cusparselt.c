/* cuSPARSELt, for matrices in which two of every four entries are zero. The caller owns its handle and descriptors. */
#include <string.h>

#include "sim/libraries/cusparse.h"

struct structured_matrix {
    size_t entries, entry_bytes;
};
_Static_assert(sizeof(struct structured_matrix) <= SPARSE_LT_DESCRIPTOR_BYTES, "it lives in the caller's descriptor");

CALL(cusparseLtInit, const void *handle) {
    INJECT();
    REQUIRE(handle);
    int status = library_load(CUSPARSE);
    return !status ? OK : status == OUT_OF_MEMORY ? codes.alloc_failed : codes.not_initialized;
}

CALL(cusparseLtStructuredDescriptorInit, const void *handle, struct structured_matrix *matrix, int64_t rows,
     int64_t columns, UNUSED int64_t step, UNUSED uint32_t alignment, int type) {
    ENTER(handle);
    REQUIRE(matrix && rows > 0 && columns > 0);
    *matrix = (struct structured_matrix){times((size_t)rows, (size_t)columns), data_bytes(type)};
    return OK;
}

/* Half the entries, and their places: a bit for each entry, or two for a type of 32 bits. */
CALL(cusparseLtSpMMACompressedSize2, const void *handle, const struct structured_matrix *matrix, size_t *bytes,
     size_t *buffer_bytes) {
    ENTER(handle);
    REQUIRE(matrix && bytes && buffer_bytes);
    size_t places = matrix->entries / (matrix->entry_bytes == 4 ? 4 : 8);
    *bytes = times(matrix->entries, matrix->entry_bytes) / 2 + places;
    *buffer_bytes = workspace_size(&(struct workspace){.kind = WORKSPACE_CUSPARSE,
                                                       .problem = PROBLEM(__func__, (int64_t)matrix->entry_bytes),
                                                       .operand_bytes = *bytes,
                                                       .bytes = places,
                                                       .is_estimate = true});
    return OK;
}

CALL(cusparseLtSpMMACompress2, const void *handle, VALUES(matrix), UNUSED int is_first, UNUSED int transpose,
     VALUES(dense), VALUES(compressed), VALUES(buffer), void *stream) {
    return handle ? routine_launch(&codes, __func__, stream) : codes.not_initialized;
}

CALL(cusparseLtMatmulGetWorkspace, const void *handle, VALUES(plan), size_t *bytes) {
    ENTER(handle);
    REQUIRE(bytes);
    *bytes = 0;
    return OK;
}

/* There is one algorithm, so its number and its settings are all zero. */
CALL(cusparseLtMatmulAlgGetAttribute, const void *handle, VALUES(choice), UNUSED int attribute, void *value,
     size_t bytes) {
    ENTER(handle);
    REQUIRE(value);
    memset(value, 0, bytes);
    return OK;
}

#define PRODUCT(name)                                                                                          \
    CALL(name, const void *handle, VALUES(plan), VALUES(alpha), VALUES(a), VALUES(b), VALUES(beta), VALUES(c), \
         VALUES(d), VALUES(workspace), void *const *streams, int32_t stream_count) {                           \
        if (!handle) return codes.not_initialized;                                                             \
        return routine_launch(&codes, __func__, streams && stream_count > 0 ? *streams : NULL);                \
    }

/* clang-format off */
PRODUCT(cusparseLtMatmul) PRODUCT(cusparseLtMatmulSearch)
IGNORED_CALL(cusparseLtDestroy) IGNORED_CALL(cusparseLtDenseDescriptorInit) IGNORED_CALL(cusparseLtMatDescriptorDestroy)
IGNORED_CALL(cusparseLtMatmulDescriptorInit) IGNORED_CALL(cusparseLtMatmulDescSetAttribute)
IGNORED_CALL(cusparseLtMatmulAlgSelectionInit) IGNORED_CALL(cusparseLtMatmulAlgSetAttribute)
IGNORED_CALL(cusparseLtMatmulAlgSelectionDestroy)
IGNORED_CALL(cusparseLtMatmulPlanInit) IGNORED_CALL(cusparseLtMatmulPlanDestroy)
