/* Turns what the user typed into the simulator's settings. */
#ifndef VRAMTRACE_SIM_OPTIONS_H
#define VRAMTRACE_SIM_OPTIONS_H

#include "sim/common/state.h"
#include "sim/launch.h"

struct sim_error {
    char *text;
    size_t size;
};

/* Fills in the message and returns false. */
bool sim_refuse(struct sim_error error, const char *format, ...) __attribute__((format(printf, 2, 3)));

bool sim_parse_settings(const struct sim_config *config, const char *library_dir, struct sim_settings *settings,
                        struct sim_error error);

#endif
