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
        .depth = 3});
/* clang-format on */
