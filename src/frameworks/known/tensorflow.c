#include "frameworks/framework.h"

/* clang-format off */
FRAMEWORK_WORDS(.openings = TEXTS("OOM when allocating "));

FRAMEWORK(
    .name = "TensorFlow",
    .plumbing = TEXTS("-packages/tensorflow/"),
    .refusals = TEXTS("ResourceExhaustedError"),
    .arena = &(const struct arena_kind){
        .libraries = TEXTS("/libtensorflow_", "/libtensorflow.", "/_pywrap_tensorflow"),
        .variable = PROPERTY_TF_GPU_ALLOCATOR,
        .exposing_values = " cuda_malloc cuda_malloc_async ",
        .to_expose = "TF_GPU_ALLOCATOR=cuda_malloc_async",
        .to_shrink = "Set TF_FORCE_GPU_ALLOW_GROWTH=true, or hide the GPU from TensorFlow with "
                     "tf.config.set_visible_devices([], \"GPU\").",
        .reserves_ahead = true});
/* clang-format on */
