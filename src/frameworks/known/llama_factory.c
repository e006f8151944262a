#include "frameworks/framework.h"
#include "frameworks/known/trainer.h"

/* clang-format off */
FRAMEWORK(
    .name = "LLaMA-Factory",
    .paths = TEXTS("/llamafactory/train/"),
    .training = &(const struct training){
        .settings = "LLaMA-Factory's settings",
        TRAINER_SETTINGS,
        .fused_losses = TRAINER_SWITCHES({.keyword = {"enable_liger_kernel", "True"}, "liger-kernel", .is_opaque = true}),
        .lengths = TRAINER_SWITCHES({.keyword = {"cutoff_len", NULL}}),
        .adapters = &(const struct adapter_settings){.parsers = TEXTS("HfArgumentParser"),
                                                     .lora = {"finetuning_type", "\"lora\""},
                                                     .four_bits = {"quantization_bit", "4"},
                                                     .siblings = TEXTS("model_name_or_path")},
        .depth = 4});
/* clang-format on */
