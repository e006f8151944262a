#include "sim/libraries/library.h"

int library_load(UNUSED enum library library) { return client_use_context(); }

int handle_create(struct handle **handle) { return handle_open(CUBLAS, handle); }

void handle_close(struct handle *handle) { free(handle); }

int handle_open(enum library library, struct handle **handle) {
    TRY(library_load(library));
    TRY(cu->private->grow_context(sim_settings()->handle_bytes));
    *handle = NEW(struct handle);
    return OK;
}

static int load_code(void **library) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static void *loaded;
    pthread_mutex_lock(&lock);
    int status = loaded ? OK : cu->cuLibraryLoadData(&loaded, SIM_LIBRARIES, NULL, NULL, 0, NULL, NULL, 0);
    *library = loaded;
    pthread_mutex_unlock(&lock);
    return status;
}

int library_launch(const char *name, void *stream, bool spares_values) {
    void *library, *kernel;
    TRY(client_use_context());
    TRY(load_code(&library));
    TRY(cu->cuLibraryGetKernel(&kernel, library, name));
    if (spares_values) cu->private->spare_values(kernel);
    return cu->cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL);
}
