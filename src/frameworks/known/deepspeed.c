#include "frameworks/framework.h"

/* clang-format off */
FRAMEWORK(
    .name = "DeepSpeed",
    .packages = TEXTS("deepspeed"),
    .paths = TEXTS("/deepspeed/runtime/"),
    .batch_keys = &(const struct batch_keys){
        .whole = "train_batch_size",
        .part = "train_micro_batch_size_per_gpu",
        .accumulation = "gradient_accumulation_steps"});
/* clang-format on */
