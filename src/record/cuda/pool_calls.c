/* Calls on stream-ordered pools and graph memory. */
#include "record/core/events.h"
#include "record/cuda/driver.h"
#include "record/cuda/memory.h"
#include "record/cuda/pools.h"

static bool is_capturing(const struct call *call, uintptr_t stream) {
    if (!stream && !uses_per_thread_stream(call->hook)) return false; /* the legacy stream cannot capture */
    int status;
    return ASK_DRIVER(cuStreamIsCapturing, stream ? stream : CU_STREAM_PER_THREAD, &status) &&
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}

/* If the pool is new to us, it is taken to be on the given device. */
static void record_pooled(struct call *call, uintptr_t handle, int device, uintptr_t stream) {
    if (call->recorded || (call->status != CUDA_SUCCESS && call->status != CUDA_ERROR_OUT_OF_MEMORY)) return;
    if (call->status == CUDA_SUCCESS && is_capturing(call, stream)) return; /* it only added a node to a graph */
    struct pool pool = {.handle = handle, .device = device, .kind = MEMORY_POOLED};
    if (handle && pool.device != NO_DEVICE) pool = look_up_pool(pool, call->status == CUDA_SUCCESS);
    record_alloc(call, pool.device,
                 (struct alloc_record){.key = result_of(call),
                                       .size = ARGUMENT(size_t, 1),
                                       .kind = pool.kind,
                                       .flags = pool.kind == MEMORY_PINNED ? MEMORY_ON_HOST : 0,
                                       .pool = handle});
    record_pools();
}

void on_alloc_async(struct call *call) {
    forward(call);
    uintptr_t pool = 0;
    int device = device_of_stream(call->word[2]);
    (void)ASK_DRIVER(cuDeviceGetMemPool, &pool, device);
    record_pooled(call, pool, device, call->word[2]);
}

void on_alloc_from_pool(struct call *call) {
    int device;
    if (!forward(call) ||
        !ASK_DRIVER(cuPointerGetAttribute, &device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, result_of(call)))
        device = device_of_stream(call->word[3]);
    record_pooled(call, call->word[2], device, call->word[3]);
}

void on_pool_create(struct call *call) {
    if (!forward(call)) return;
    const CUmemPoolProps *properties = ARGUMENT(const CUmemPoolProps *, 1);
    int device = device_at(properties->location);
    enum memory_kind kind = device == NO_DEVICE ? MEMORY_PINNED : MEMORY_POOLED;
    if (properties->allocType == CU_MEM_ALLOCATION_TYPE_MANAGED) kind = MEMORY_MANAGED;
    look_up_pool((struct pool){result_of(call), device, kind, 0}, true);
}

void on_pool_destroy(struct call *call) {
    struct pool gone = remove_pool(call->word[0]);
    if (!forward(call) && gone.handle)
        look_up_pool(gone, true);
    else if (gone.reserved)
        RECORD(RECORD_POOL, pool, gone.handle, gone.device, 0);
}

void on_pools_may_shrink(struct call *call) {
    if (forward(call) && !call->outer) record_pools();
}

static _Atomic uint64_t graph_bytes[TRACE_MAX_DEVICES];

static void forget_graphs(void) {
    for (int device = 0; device < TRACE_MAX_DEVICES; device++) graph_bytes[device] = 0;
}
ON(trace_dropped, forget_graphs);

/* A device's graph memory counts as one allocation, charged to the launch that last resized it. */
static void record_graph_memory(struct call *call, int device) {
    uint64_t bytes;
    if (device < 0 || device >= TRACE_MAX_DEVICES ||
        !ASK_DRIVER(cuDeviceGetGraphMemAttribute, device, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &bytes) ||
        atomic_exchange(&graph_bytes[device], bytes) == bytes)
        return;
    struct alloc_record alloc = {.space = KEY_GRAPH, .key = device + 1, .size = bytes, .kind = MEMORY_GRAPH};
    RECORD(RECORD_FREE, free, alloc.space, alloc.key);
    if (bytes) record_alloc(call, device, alloc);
}

void on_graph_launch(struct call *call) {
    if (forward(call) && !call->outer) record_graph_memory(call, device_of_stream(call->word[1]));
}

void on_graph_trim(struct call *call) {
    if (forward(call)) record_graph_memory(call, ARGUMENT(int, 0));
}
