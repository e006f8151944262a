/* Tells the launcher of programs that cannot work here, so that it can say why. */
#include "sim/common/planning.h"
#include "sim/driver/driver.h"

#include <link.h>

void note_limit(enum sim_limit limit) {
    struct sim_state *state = sim_state();
    if (state && state->limit < limit && !is_cudnn_planning()) state->limit = limit;
}

static int is_xla_plugin(struct dl_phdr_info *library, UNUSED size_t size, UNUSED void *data) {
    return strstr(library->dlpi_name, "/xla_cuda_plugin.so") != NULL;
}

/* JAX finds no device file, and goes on with the CPU without asking us anything. */
__attribute__((destructor)) static void look_for_xla(void) {
    if (dl_iterate_phdr(is_xla_plugin, NULL)) note_limit(LIMIT_XLA);
}
