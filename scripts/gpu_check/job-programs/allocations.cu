/* Takes memory in each way that the runtime offers, each on a line of its own. */
#include "job.h"

static __global__ void count_up(float *values) { values[threadIdx.x] = threadIdx.x; }

static void take_and_return() {
    void *memory;
    HOLDS("lost_with_context", 0, cudaMalloc(&memory, 2 * MIB));
    MUST(cudaDeviceReset());
    HOLDS("cudaFree", 0, cudaMalloc(&memory, 4 * MIB));
    MUST(cudaFree(memory));
    HOLDS("cudaFreeAsync", 0, cudaMallocAsync(&memory, 4 * MIB, 0));
    MUST(cudaFreeAsync(memory, 0));
    MUST(cudaDeviceSynchronize());
}

static void take_pitched() {
    void *memory;
    size_t pitch;
    cudaPitchedPtr volume;
    HOLDS("cudaMallocPitch", pitch * 1024, cudaMallocPitch(&memory, &pitch, 4000, 1024));
    HOLDS("cudaMalloc3D", volume.pitch * 64 * 32, cudaMalloc3D(&volume, make_cudaExtent(1000, 64, 32)));
}

static void take_arrays() {
    cudaChannelFormatDesc format = cudaCreateChannelDesc(32, 0, 0, 0, cudaChannelFormatKindFloat);
    cudaArray_t array;
    cudaMipmappedArray_t mipmap;
    cudaExtent volume = make_cudaExtent(256, 128, 64), plane = make_cudaExtent(1024, 512, 0);
    HOLDS("cudaMallocArray", 4 * MIB, cudaMallocArray(&array, &format, 1024, 1024));
    HOLDS("cudaMalloc3DArray", 8 * MIB, cudaMalloc3DArray(&array, &format, volume));
    HOLDS("cudaMallocMipmappedArray", 2 * MIB, cudaMallocMipmappedArray(&mipmap, &format, plane, 1));
}

static void take_pooled() {
    void *memory;
    cudaMemPool_t pool;
    cudaMemPoolProps properties = {};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    MUST(cudaMemPoolCreate(&pool, &properties));
    HOLDS("cudaMallocAsync", 6 * MIB, cudaMallocAsync(&memory, 6 * MIB, 0));
    HOLDS("cudaMallocFromPoolAsync", 10 * MIB, cudaMallocFromPoolAsync(&memory, 10 * MIB, pool, 0));
}

static size_t graph_memory() {
    size_t reserved;
    MUST(cudaDeviceGetGraphMemAttribute(0, cudaGraphMemAttrReservedMemCurrent, &reserved));
    return reserved;
}

static void take_in_graph() {
    void *memory;
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    MUST(cudaStreamCreate(&stream));
    MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    HOLDS("captured_cudaMallocAsync", 0, cudaMallocAsync(&memory, 12 * MIB, stream));
    MUST(cudaStreamEndCapture(stream, &graph));
    MUST(cudaGraphInstantiateWithFlags(&runnable, graph, 0));
    HOLDS("cudaGraphLaunch", graph_memory(), cudaGraphLaunch(runnable, stream));
    MUST(cudaStreamSynchronize(stream));
}

static void take_pinned() {
    void *memory;
    MUST(cudaMallocHost(&memory, MIB));
    MUST(cudaHostAlloc(&memory, 2 * MIB, cudaHostAllocDefault));
    MUST(cudaHostRegister(aligned_alloc(MIB, 4 * MIB), 4 * MIB, cudaHostRegisterDefault));
    NUMBER("pinned", 7 * MIB);
}

static void take_managed() {
    void *memory;
    size_t free_bytes, total;
    MUST(cudaMemGetInfo(&free_bytes, &total));
    must(free_bytes < 64 * MIB, "the test for room"); /* more managed memory than is free can hang a GPU */
    MUST(cudaMallocManaged(&memory, 2 * MIB));
    MUST(cudaFree(memory));
    NUMBER("managed", 2 * MIB);
}

int main() {
    take_and_return();
    take_managed();
    take_pinned();
    take_pitched();
    take_arrays();
    take_pooled();
    take_in_graph();

    /* Last, so that the peak has everything. A typed pointer goes through a template in CUDA's header. */
    float *values, last;
    HOLDS("cudaMalloc", 64 * MIB, cudaMalloc(&values, 64 * MIB));
    count_up<<<1, 32>>>(values);
    MUST(cudaGetLastError());
    MUST(cudaMemcpy(&last, values + 31, sizeof last, cudaMemcpyDeviceToHost));
    printf("the kernel wrote %g\n", last);
}
