/* Linear, managed, pinned and borrowed memory. */
#include "record/cuda/memory.h"

#include "record/core/events.h"
#include "record/cuda/card.h"
#include "record/cuda/driver.h"
#include "record/cuda/failures.h"
#include "record/python/torch_library.h"
#include "record/stacks/stacks.h"

/* With cudaMallocAsync or no caching there are no blocks, so the allocation must tell what a block would. */
static void describe_tensor(struct alloc_record *alloc) {
    struct python_place place = capture_python_place();
    alloc->instance = place.instance;
    alloc->flags |= MEMORY_BY_TORCH;
    if (is_in_graph(place)) alloc->flags |= MEMORY_IN_GRAPH;
}

void record_alloc(struct call *call, int device, struct alloc_record alloc) {
    if (call->status != CUDA_SUCCESS) {
        record_call_failure(call, device, alloc.size, alloc.flags);
        return;
    }
    if (!alloc.key || !claim(call) || !record_device(device)) return;
    bool by_torch;
    alloc.stack = capture_call_stack(as_called(call)->caller, &by_torch);
    if (by_torch) describe_tensor(&alloc);
    if (by_torch && alloc.kind == MEMORY_PHYSICAL && !is_torch_allocator(call->caller)) alloc.flags |= MEMORY_LENT;
    alloc.device = device == NO_DEVICE ? 0 : device;
    alloc.context = current_context();
    this_thread.new_memory |= by_torch;
    if (!trace_lock()) return;
    trace_append(RECORD_ALLOC, &alloc, sizeof alloc);
    trace_unlock();
    if (alloc.kind != MEMORY_POOLED) record_card_if_stale(device);
}

int device_at(CUmemLocation location) {
    enum { PART_OF_DEVICE = 6 }; /* from CUDA 13.4; the id's first byte is the device */
    if (location.type >= CU_MEM_LOCATION_TYPE_HOST && location.type <= CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT)
        return NO_DEVICE;
    if (location.type == CU_MEM_LOCATION_TYPE_DEVICE) return location.id;
    return location.type == PART_OF_DEVICE ? location.id & 0xff : current_device();
}

static bool is_outermost(const struct call *call) {
    return !call->outer || call->outer->hook->handler != call->hook->handler;
}

void forward_removal(struct call *call, enum record_type type, uint64_t first_field, uint64_t second_field) {
    bool written = is_outermost(call) && call->word[0] && trace_lock();
    if (written) {
        const uint64_t fields[] = {first_field, second_field};
        trace_append(type, fields, sizeof fields);
        trace_unlock();
    }
    if (!forward(call) && written) RECORD(RECORD_UNDO, undo, (uint32_t)call->status);
}

static void record_address(struct call *call, enum memory_kind kind, uint64_t size) {
    struct alloc_record alloc = {.key = result_of(call), .size = size, .kind = kind};
    if (kind == MEMORY_PINNED) alloc.flags = MEMORY_ON_HOST;
    record_alloc(call, current_device(), alloc);
}

void on_malloc(struct call *call) {
    take_refused_segment();
    ANNOUNCE(malloc);
    forward(call);
    record_address(call, MEMORY_LINEAR, ARGUMENT(size_t, 1));
}

void on_alloc_pitch(struct call *call) {
    size_t row = forward(call) ? *ARGUMENT(size_t *, 1) : ARGUMENT(size_t, 2);
    record_address(call, MEMORY_LINEAR, row * ARGUMENT(size_t, 3));
}

void on_alloc_3d(struct call *call) {
    cudaExtent extent = STRUCT_ARGUMENT(cudaExtent, 1);
    size_t row = forward(call) ? ARGUMENT(cudaPitchedPtr *, 0)->pitch : extent.width;
    record_address(call, MEMORY_LINEAR, row * extent.height * extent.depth);
}

void on_alloc_managed(struct call *call) {
    forward(call);
    record_address(call, MEMORY_MANAGED, ARGUMENT(size_t, 1));
}

void on_alloc_pinned(struct call *call) {
    forward(call);
    record_address(call, MEMORY_PINNED, ARGUMENT(size_t, 1));
}

void on_borrow(struct call *call) {
    size_t size = 0;
    if (forward(call)) (void)ASK_DRIVER(cuPointerGetAttribute, &size, CU_POINTER_ATTRIBUTE_RANGE_SIZE, result_of(call));
    record_address(call, MEMORY_BORROWED, size);
}

void on_free(struct call *call) { forward_removal(call, RECORD_FREE, KEY_ADDRESS, call->word[0]); }

static _Atomic uint64_t registered_bytes, registrations;

uint64_t most_registered_bytes(void) { return registered_bytes; }

void on_register(struct call *call) {
    if (forward(call) && is_outermost(call)) {
        registrations++;
        registered_bytes += ARGUMENT(size_t, 1);
    }
    record_alloc(call, current_device(),
                 (struct alloc_record){.space = KEY_REGISTERED,
                                       .key = call->word[0],
                                       .size = ARGUMENT(size_t, 1),
                                       .kind = MEMORY_REGISTERED,
                                       .flags = MEMORY_ON_HOST});
}

void on_unregister(struct call *call) {
    uint64_t bytes = registered_bytes;
    forward_removal(call, RECORD_FREE, KEY_REGISTERED, call->word[0]);
    if (call->status == CUDA_SUCCESS && is_outermost(call) && registrations && !--registrations)
        atomic_compare_exchange_strong(&registered_bytes, &bytes, 0);
}
