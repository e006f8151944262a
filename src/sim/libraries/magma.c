/* MAGMA itself runs on the simulated card, and takes its own memory. But some of its routines factor each panel on the
 * host, where they find zeros, and so call the matrix singular. Its integers have either width, depending on the build.
 */
#include "sim/common/original.h"
#include "sim/libraries/library.h"

enum { MAGMA_ERROR = -100 };

/* A positive `info` is the place of a zero pivot. A negative one is an error, such as a lack of memory. */
#define NEVER_SINGULAR(name, parameters, arguments)                                             \
    EXPORT int name(UNPACK parameters, int *info);                                              \
    int name(UNPACK parameters, int *info) {                                                    \
        static void *_Atomic cache;                                                             \
        __typeof__(name) *original = find_original(&cache, #name, __builtin_return_address(0)); \
        original(UNPACK arguments, info);                                                       \
        if (*info > 0) *info = 0;                                                               \
        return *info;                                                                           \
    }

#define MATRIX intptr_t rows_or_fill, intptr_t n, void *a, intptr_t step
#define PIVOTED(name) NEVER_SINGULAR(name, (MATRIX, void *pivots), (rows_or_fill, n, a, step, pivots))
#define UNPIVOTED(name) NEVER_SINGULAR(name, (MATRIX), (rows_or_fill, n, a, step))

/* The real one swaps rows on the host, by pivots that read as zero. It takes no memory of the card's. */
#define SOLVE(name)                                                                                        \
    CALL(name, UNUSED int transpose, UNUSED intptr_t n, UNUSED intptr_t columns, UNUSED void *a,           \
         UNUSED intptr_t a_step, UNUSED void *pivots, UNUSED void *b, UNUSED intptr_t b_step, int *info) { \
        return *info = library_launch(#name, NULL, false) ? MAGMA_ERROR : 0;                               \
    }

#define ROUTINES(letter, symmetric)             \
    PIVOTED(magma_##letter##getrf_gpu)          \
    PIVOTED(magma_##letter##symmetric##trf_gpu) \
    UNPIVOTED(magma_##letter##getrf_nopiv_gpu)  \
    UNPIVOTED(magma_##letter##potrf_gpu)        \
    SOLVE(magma_##letter##getrs_gpu)

ROUTINES(s, sy)
ROUTINES(d, sy)
ROUTINES(c, he)
ROUTINES(z, he)
