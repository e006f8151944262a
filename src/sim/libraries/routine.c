#include "sim/libraries/routine.h"

int routine_open(const struct status_codes *codes, enum library library, struct handle **handle) {
    if (!handle) return codes->invalid_value;
    int status = handle_open(library, handle);
    return !status ? OK : status == OUT_OF_MEMORY ? codes->alloc_failed : codes->not_initialized;
}

int routine_launch(const struct status_codes *codes, const char *name, void *stream) {
    TRY(sim_injected(name));
    return library_launch(name, stream, false) ? codes->execution_failed : OK;
}

int routine_run(const struct status_codes *codes, const char *name, const struct handle *handle) {
    return handle ? routine_launch(codes, name, handle->stream) : codes->not_initialized;
}
