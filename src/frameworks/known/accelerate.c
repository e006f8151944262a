#include "frameworks/framework.h"

/* clang-format off */
FRAMEWORK(
    .name = "Accelerate",
    .packages = TEXTS("accelerate"),
    .paths = TEXTS("/accelerate/accelerator.py"),
    .plumbing = TEXTS("-packages/accelerate/"),
    .training = &(const struct training){
        .settings = "Accelerator",
        .calls = TEXTS("Accelerator"),
        .accumulation = "gradient_accumulation_steps",
        .bfloat16 = {"mixed_precision", "\"bf16\""},
        .float16 = {"mixed_precision", "\"fp16\""}});
/* clang-format on */
