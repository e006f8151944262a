#include "frameworks/framework.h"
#include "frameworks/known/trainer.h"

/* clang-format off */
FRAMEWORK(
    .name = "TRL",
    .packages = TEXTS("trl"),
    .paths = TEXTS("/trl/trainer/"),
    .training = &(const struct training){
        .settings = "the TRL config",
        TRAINER_SETTINGS,
        .offloading = {"activation_offloading", "True"},
        .fused_losses = TRAINER_SWITCHES({.keyword = {"loss_type", "\"chunked_nll\""}, NULL, "/trl/trainer/sft_config.py",
                                          "chunked_nll", "/trl/trainer/sft_trainer.py"},
                                         LIGER),
        .lengths = TRAINER_SWITCHES({.keyword = {"max_length", NULL}, NULL, "/trl/trainer/sft_config.py", "    max_length:"},
                                    {.keyword = {"max_seq_length", NULL}, .runs = "/trl/trainer/sft_trainer.py"}, {.keyword = {"max_length", NULL}}),
        .adapters = &(const struct adapter_settings){TEXTS("SFTTrainer", "DPOTrainer", "KTOTrainer", "GRPOTrainer",
                                                           "RLOOTrainer", "ORPOTrainer", "RewardTrainer"),
                                                     "peft_config", TEXTS("get_peft_config"), {"use_peft", "True"},
                                                     {"load_in_4bit", "True"}, TEXTS("model_name_or_path")},
        .depth = 3});
/* clang-format on */
