/* `vramtrace demo`: an inference loop that forgets to free one buffer a batch. */
#include <stdio.h>
#include <stdlib.h>

/* Declared here so that the demo builds without the CUDA toolkit. */
int cudaMalloc(void **pointer, size_t size);
int cudaFree(void *pointer);

#define MIB ((size_t)1 << 20)

static void check(int status, int batch) {
    if (status == 0) return;
    fprintf(stderr, "demo: CUDA error %d in batch %d\n", status, batch);
    exit(1);
}

static void predict(int batch) {
    void *input, *hidden, *scores;
    check(cudaMalloc(&input, 24 * MIB), batch);
    check(cudaMalloc(&hidden, 256 * MIB), batch);
    check(cudaMalloc(&scores, 16 * MIB), batch);
    check(cudaFree(hidden), batch);
    check(cudaFree(input), batch);
}

int main(void) {
    void *weights;
    check(cudaMalloc(&weights, 400 * MIB), 0);
    for (int batch = 1; batch <= 1000; batch++) predict(batch);
    return 0;
}
