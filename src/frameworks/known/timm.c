#include "frameworks/framework.h"

/* clang-format off */
FRAMEWORK(
    .name = "timm",
    .packages = TEXTS("timm"),
    .models = &(const struct models){
        .path = "/timm/models/",
        .makers = TEXTS("create_model"),
        .switches = SWITCHES({"set_grad_checkpointing()", "/timm/layers/config.py", .word = "use_reentrant_ckpt"})});
/* clang-format on */
