#include "frameworks/framework.h"

/* clang-format off */
FRAMEWORK(
    .name = "Lightning",
    .packages = TEXTS("lightning", "pytorch_lightning"),
    .paths = TEXTS("lightning/pytorch/trainer/", "/pytorch_lightning/trainer/"),
    .training = &(const struct training){
        .settings = "Trainer",
        .calls = TEXTS("Trainer"),
        .usual = TEXTS("accelerator", "gradient_clip_val", "log_every_n_steps", "check_val_every_n_epoch", "max_epochs"),
        .accumulation = "accumulate_grad_batches",
        .bfloat16 = {"precision", "\"bf16-mixed\""},
        .float16 = {"precision", "\"16-mixed\""},
        .sharding = TRAINER_SWITCHES({.keyword = {"strategy", "\"fsdp\""}}),
        .depth = 1});
/* clang-format on */
