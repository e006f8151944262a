#include "frameworks/framework.h"

FRAMEWORK_WORDS(.openings = TEXTS("Not enough memory. Please try"));
