/* The names and messages of error codes. The driver and the runtime share their numbers. */
#ifndef VRAMTRACE_SIM_ERRORS_H
#define VRAMTRACE_SIM_ERRORS_H

#include <stdbool.h>

struct error_text {
    int code;
    const char *driver_name; /* NULL if only the runtime has this code */
    const char *runtime_name, *message;
};

/* NULL for an unknown code. */
const struct error_text *error_text(int code);

/* Whether every later call fails with the same code. */
bool error_is_sticky(int code);

#endif
