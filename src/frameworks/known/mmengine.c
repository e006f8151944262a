#include "frameworks/framework.h"

/* clang-format off */
FRAMEWORK(
    .name = "MMEngine",
    .packages = TEXTS("mmengine"),
    .paths = TEXTS("/mmengine/runner/"),
    .training = &(const struct training){
        .settings = "optim_wrapper",
        .calls = TEXTS("*OptimWrapper"),
        .usual = TEXTS("optimizer"),
        .accumulation = "accumulative_counts",
        .depth = 1});
/* clang-format on */
