/* Usage: fill CHUNK COUNT. Takes chunks until one does not fit, then exits with status 3. */
#include "job.h"

int main(int argc, char **argv) {
    must(argc != 3, "the usage test");
    size_t chunk = strtoull(argv[1], NULL, 10), count = strtoull(argv[2], NULL, 10), free_bytes, total;
    for (size_t taken = 0; taken < count; taken++) {
        void *memory;
        cudaError_t status = cudaMalloc(&memory, chunk); // site: fill
        if (status == cudaSuccess) continue;
        printf("status %d, last error %d\n", status, cudaGetLastError());
        MUST(cudaMemGetInfo(&free_bytes, &total));
        NUMBER("held", taken * chunk);
        FIGURE("free_and_total", "[%zu, %zu]", free_bytes, total);
        return status == cudaErrorMemoryAllocation ? 3 : 1;
    }
    return 0;
}
