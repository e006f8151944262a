/* What a thread reads back from a card that no kernel has computed. */
#ifndef VRAMTRACE_SIM_VALUES_READS_H
#define VRAMTRACE_SIM_VALUES_READS_H

#include <stddef.h>

/* Call it outside the driver's lock. NULL where the stand-ins for the libraries are not loaded. */
void vramtrace_sim_on_made_up_read(char *to, size_t bytes) __attribute__((weak, visibility("default")));

#endif
