#include "frameworks/framework.h"

/* clang-format off */
FRAMEWORK_WORDS(.openings = TEXTS("Out of memory allocating "), .words = " far ");

FRAMEWORK(
    .name = "CuPy",
    .plumbing = TEXTS("-packages/cupy/"),
    .arena = &(const struct arena_kind){
        .libraries = TEXTS("/cupy_backends/", "-packages/cupy/"),
        .to_expose = "cupy.cuda.set_allocator(None)",
        .to_shrink = "Call cupy.get_default_memory_pool().free_all_blocks(), or cap the pool with "
                     "CUPY_GPU_MEMORY_LIMIT."});
/* clang-format on */
