#include "frameworks/framework.h"

/* clang-format off */
FRAMEWORK_WORDS(.openings = TEXTS("RESOURCE_EXHAUSTED: "), .words = " exhausted trying ");

FRAMEWORK(
    .name = "JAX",
    .plumbing = TEXTS("-packages/jax/"),
    .refusals = TEXTS("RESOURCE_EXHAUSTED"),
    .arena = &(const struct arena_kind){
        .libraries = TEXTS("/xla_cuda_plugin", "/xla_extension"),
        .variable = PROPERTY_XLA_PYTHON_CLIENT_ALLOCATOR,
        .exposing_values = " platform cuda_async ",
        .doubtful_value = "platform",
        .to_expose = "XLA_PYTHON_CLIENT_ALLOCATOR=cuda_async",
        .to_shrink = "Set XLA_PYTHON_CLIENT_PREALLOCATE=false, or JAX_PLATFORMS=cpu if JAX does not need the GPU.",
        .to_enlarge = "XLA_CLIENT_MEM_FRACTION=.95 (XLA_PYTHON_CLIENT_MEM_FRACTION in older releases)",
        .reserves_ahead = true});
/* clang-format on */
