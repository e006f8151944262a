/* Eight threads report blocks at once, as PyTorch's allocator does. */
#include "job.h"
#include "torch_hooks.h"

#ifndef LIBRARY
enum { THREADS = 8, BLOCKS = 1000, BLOCK = 512 };

static void *allocate(void *unused) {
    char *segment;
    OK(cudaMalloc((void **)&segment, 2 * MIB));
    for (int i = 0; i < BLOCKS; i++) report_usage(segment + i * BLOCK, BLOCK, 0, 0, FIRST_GPU);
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    OK(cudaFree(NULL));
    for (int i = 0; i < THREADS; i++) OK(pthread_create(&threads[i], NULL, allocate, NULL));
    for (int i = 0; i < THREADS; i++) OK(pthread_join(threads[i], NULL));
    return 0;
}
#endif
