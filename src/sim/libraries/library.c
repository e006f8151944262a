#include "sim/libraries/library.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

int library_load(enum library library) {
    static bool is_loaded[SIM_MAX_CARDS][LIBRARY_COUNT];
    const struct card_costs *costs = sim_costs();
    const uint64_t bytes[LIBRARY_COUNT] = {
        [CUBLAS] = costs->blas_load, [CUDNN] = costs->cudnn_load, [CUFFT] = costs->fft_load, [NCCL] = costs->nccl_load};
    int device;
    TRY(client_use_context());
    TRY(client_device(&device));
    pthread_mutex_lock(&lock);
    int status = is_loaded[device][library] || !bytes[library] ? OK : cu->private->grow_context(bytes[library]);
    is_loaded[device][library] |= !status;
    pthread_mutex_unlock(&lock);
    return status;
}

/* A thread may first need its handle while a graph is being captured. */
static int take_pool(char **pool, size_t bytes) {
    if (!bytes) return OK;
    int mode = CAPTURE_RELAXED;
    cu->cuThreadExchangeStreamCaptureMode(&mode);
    int status = cu->cuMemAlloc(pool, bytes);
    cu->cuThreadExchangeStreamCaptureMode(&mode);
    return status;
}

void handle_close(struct handle *handle) {
    for (size_t i = 0; handle && i < COUNT(handle->pools); i++)
        if (handle->pools[i]) cu->cuMemFree(handle->pools[i]);
    free(handle);
}

/* A context never shrinks here, so a thread pays for cuDNN once however often it makes a new handle. */
static uint64_t growth_by_handle(enum library library) {
    static _Thread_local bool has_cudnn[SIM_MAX_CARDS];
    int device;
    if (library != CUDNN || client_device(&device) != OK || has_cudnn[device]) return 0;
    has_cudnn[device] = true;
    return sim_costs()->cudnn_handle;
}

int handle_open(enum library library, struct handle **out) {
    bool has_blas = library == CUBLAS || library == CUSOLVER;
    TRY(library_load(has_blas ? CUBLAS : library));
    TRY(cu->private->grow_context(sim_settings()->handle_bytes + growth_by_handle(library)));
    struct handle *handle = NEW(struct handle);
    int status = take_pool(&handle->pools[0], has_blas ? sim_costs()->blas_handle : 0);
    if (!status) status = take_pool(&handle->pools[1], library == CUSOLVER ? sim_costs()->solver_handle : 0);
    if (status)
        handle_close(handle);
    else
        *out = handle;
    return status;
}

static int load_code(void **library) {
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
