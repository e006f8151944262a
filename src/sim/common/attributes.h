/* The device attributes that are not zero: name, number and value. The values are close to an A100's. A zero here is
 * one that the driver works out from the settings. */
#ifndef VRAMTRACE_SIM_ATTRIBUTES_H
#define VRAMTRACE_SIM_ATTRIBUTES_H

#define DEVICE_ATTRIBUTES(X)                               \
    X(MAX_THREADS_PER_BLOCK, 1, 1024)                      \
    X(MAX_BLOCK_DIM_X, 2, 1024)                            \
    X(MAX_BLOCK_DIM_Y, 3, 1024)                            \
    X(MAX_BLOCK_DIM_Z, 4, 64)                              \
    X(MAX_GRID_DIM_X, 5, 2147483647)                       \
    X(MAX_GRID_DIM_Y, 6, 65535)                            \
    X(MAX_GRID_DIM_Z, 7, 65535)                            \
    X(MAX_SHARED_MEMORY_PER_BLOCK, 8, 49152)               \
    X(TOTAL_CONSTANT_MEMORY, 9, 65536)                     \
    X(WARP_SIZE, 10, 32)                                   \
    X(MAX_PITCH, 11, 2147483647)                           \
    X(MAX_REGISTERS_PER_BLOCK, 12, 65536)                  \
    X(CLOCK_RATE, 13, 1410000)                             \
    X(TEXTURE_ALIGNMENT, 14, 512)                          \
    X(GPU_OVERLAP, 15, 1)                                  \
    X(MULTIPROCESSOR_COUNT, 16, 0)                         \
    X(INTEGRATED, 18, 0)                                   \
    X(CAN_MAP_HOST_MEMORY, 19, 1)                          \
    X(SURFACE_ALIGNMENT, 30, 512)                          \
    X(CONCURRENT_KERNELS, 31, 1)                           \
    X(PCI_BUS_ID, 33, 0)                                   \
    X(MEMORY_CLOCK_RATE, 36, 1215000)                      \
    X(GLOBAL_MEMORY_BUS_WIDTH, 37, 5120)                   \
    X(L2_CACHE_SIZE, 38, 0)                                \
    X(MAX_THREADS_PER_MULTIPROCESSOR, 39, 2048)            \
    X(ASYNC_ENGINE_COUNT, 40, 3)                           \
    X(UNIFIED_ADDRESSING, 41, 1)                           \
    X(TEXTURE_PITCH_ALIGNMENT, 51, 32)                     \
    X(COMPUTE_CAPABILITY_MAJOR, 75, 0)                     \
    X(COMPUTE_CAPABILITY_MINOR, 76, 0)                     \
    X(STREAM_PRIORITIES_SUPPORTED, 78, 1)                  \
    X(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 81, 0)         \
    X(MAX_REGISTERS_PER_MULTIPROCESSOR, 82, 65536)         \
    X(MANAGED_MEMORY, 83, 1)                               \
    X(CONCURRENT_MANAGED_ACCESS, 89, 1)                    \
    X(COOPERATIVE_LAUNCH, 95, 1)                           \
    X(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97, 0)            \
    X(HOST_REGISTER_SUPPORTED, 99, 1)                      \
    X(VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 102, 1)         \
    X(HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED, 103, 1) \
    X(MAX_BLOCKS_PER_MULTIPROCESSOR, 106, 32)              \
    X(RESERVED_SHARED_MEMORY_PER_BLOCK, 111, 1024)         \
    X(SPARSE_CUDA_ARRAY_SUPPORTED, 112, 1)                 \
    X(MEMORY_POOLS_SUPPORTED, 115, 1)                      \
    X(MEMPOOL_SUPPORTED_HANDLE_TYPES, 119, 1)              \
    X(CLUSTER_LAUNCH, 120, 0)                              \
    X(DEFERRED_MAPPING_CUDA_ARRAY_SUPPORTED, 121, 1)       \
    X(IPC_EVENT_SUPPORTED, 125, 1)                         \
    X(MULTICAST_SUPPORTED, 132, 0)                         \
    X(MPS_ENABLED, 133, 0)

#define ATTRIBUTE_NUMBER(name, number, value) ATTRIBUTE_##name = (number),
enum { DEVICE_ATTRIBUTES(ATTRIBUTE_NUMBER) ATTRIBUTE_COUNT = 160 };

#endif
