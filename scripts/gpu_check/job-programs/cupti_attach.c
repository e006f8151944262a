/* Usage: cupti_attach LIBCUPTI. Subscribes after the runtime has cached its driver pointers, and measures the cost. */
#include "job.h"

#include <dlfcn.h>
#include <string.h>
#include <time.h>

/* From cupti_callbacks.h, which a toolkit may lack. */
enum { DOMAIN_DRIVER_API = 1, SITE_EXIT = 1 };
struct callback_data {
    int site;
    const char *function_name;
};
typedef void callback(void *user, int domain, unsigned id, const struct callback_data *data);

enum { ALLOCATIONS = 2000 };
static int seen;

static void count_allocation(void *user, int domain, unsigned id, const struct callback_data *data) {
    (void)user, (void)id;
    if (domain == DOMAIN_DRIVER_API && data->site == SITE_EXIT && strcmp(data->function_name, "cuMemAlloc_v2") == 0)
        seen++;
}

static long long nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void measure(const char *phase) {
    size_t free_bytes, total;
    long long start = nanoseconds();
    seen = 0;
    for (int i = 0; i < ALLOCATIONS; i++) {
        void *memory;
        MUST(cudaMalloc(&memory, 256));
        MUST(cudaFree(memory));
    }
    fprintf(stderr, "figure: ns_per_malloc_and_free_%s %lld\n", phase, (nanoseconds() - start) / ALLOCATIONS);
    MUST(cudaMemGetInfo(&free_bytes, &total));
    fprintf(stderr, "figure: free_%s %zu\nfigure: seen_%s %d\n", phase, free_bytes, phase, seen);
}

static void *found(void *result) {
    if (!result) must(1, dlerror());
    return result;
}

int main(int argc, char **argv) {
    must(argc != 2, "the usage test");
    void *anchor, *subscriber;
    MUST(cudaMalloc(&anchor, 256)); /* keeps the granule that the timed blocks share */
    NUMBER("allocations", ALLOCATIONS);
    measure("before");

    long long start = nanoseconds();
    void *cupti = found(dlopen(argv[1], RTLD_NOW));
    int (*subscribe)(void **, callback *, void *) = found(dlsym(cupti, "cuptiSubscribe"));
    int (*enable_domain)(unsigned, void *, int) = found(dlsym(cupti, "cuptiEnableDomain"));
    int (*finalize)(void) = found(dlsym(cupti, "cuptiFinalize"));
    MUST(subscribe(&subscriber, count_allocation, NULL));
    MUST(enable_domain(1, subscriber, DOMAIN_DRIVER_API));
    NUMBER("ms_to_attach", (nanoseconds() - start) / 1000000);
    measure("attached");

    MUST(cudaDeviceSynchronize());
    MUST(finalize());
    measure("detached");
    return 0;
}
