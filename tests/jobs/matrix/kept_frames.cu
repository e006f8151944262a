// A plain nvcc program, with a kernel, that never frees its frames.
#include <cstdio>

__global__ void shade(float *frame) { frame[threadIdx.x] = 1; }

int main() {
    float *palette;
    cudaMalloc(&palette, 32 << 20); // palette
    for (int count = 0; count < 100; count++) {
        float *frame;
        if (cudaMalloc(&frame, 64 << 20) != cudaSuccess) { // kept_frames
            printf("%d\n", count);
            return 3;
        }
        shade<<<1, 32>>>(frame);
    }
}
