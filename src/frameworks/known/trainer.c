#include "frameworks/known/trainer.h"
#include "frameworks/framework.h"

/* clang-format off */
FRAMEWORK(
    .name = "Trainer",
    .paths = TEXTS("/transformers/trainer.py"),
    .training = &(const struct training){
        .settings = "TrainingArguments",
        TRAINER_SETTINGS,
        .fused_losses = TRAINER_SWITCHES(LIGER),
        .depth = 2});
/* clang-format on */
