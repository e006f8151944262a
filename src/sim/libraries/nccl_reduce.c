/* The arithmetic of reductions. Types that C lacks, and operations that a job defines, give zero. */
#include <string.h>

#include "sim/libraries/nccl.h"

/* Each type, with the type that its sums and products wrap in. */
/* clang-format off */
#define TYPES(X) \
    X(NCCL_I8, int8_t, uint64_t) X(NCCL_I32, int32_t, uint64_t) X(NCCL_I64, int64_t, uint64_t) \
    X(NCCL_U8, uint8_t, uint64_t) X(NCCL_U32, uint32_t, uint64_t) X(NCCL_U64, uint64_t, uint64_t) \
    X(NCCL_F32, float, float) X(NCCL_F64, double, double)
/* clang-format on */

size_t nccl_type_bytes(int type) {
#define SIZE_CASE(name, number, wide) [name] = sizeof(number),
    static const size_t sizes[] = {[NCCL_F16] = 2, [NCCL_BF16] = 2, [NCCL_F8A] = 1, [NCCL_F8B] = 1, TYPES(SIZE_CASE)};
    return (size_t)type < COUNT(sizes) ? sizes[type] : 0;
}

#define COMBINE(name, number, wide)                                     \
    for (size_t i = 0; type == name && i < count; i++) {                \
        number *a = (number *)total + i, b = ((const number *)part)[i]; \
        if (operation == NCCL_PRODUCT)                                  \
            *a = (number)((wide)*a * (wide)b);                          \
        else if (operation != NCCL_MAX && operation != NCCL_MIN)        \
            *a = (number)((wide)*a + (wide)b);                          \
        else if (operation == NCCL_MAX ? b > *a : b < *a)               \
            *a = b;                                                     \
    }

void nccl_combine(void *total, const void *part, size_t count, int type, int operation) { TYPES(COMBINE) }

#define DIVIDE(name, number, wide)                                                                             \
    if (type == name) {                                                                                        \
        for (size_t i = 0; operation == NCCL_AVERAGE && i < count; i++) ((number *)total)[i] /= (number)ranks; \
        if (operation <= NCCL_AVERAGE) return;                                                                 \
    }

void nccl_finish(void *total, size_t count, int type, int operation, int ranks) {
    TYPES(DIVIDE)
    memset(total, 0, count * nccl_type_bytes(type));
}
