#include "frameworks/framework.h"

/* clang-format off */
FRAMEWORK(
    .name = "PEFT",
    .packages = TEXTS("peft"));
/* clang-format on */
