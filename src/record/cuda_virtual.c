/* Virtual memory. It is charged when created, and the analyser counts the references and mappings that keep it. */
#include "record/cuda_memory.h"
#include "record/driver.h"

void on_create(struct call *call) {
    const CUmemAllocationProp *properties = ARGUMENT(const CUmemAllocationProp *, 2);
    if (!forward(call) && (call->status != CUDA_ERROR_OUT_OF_MEMORY || !properties)) return;
    bool on_device = properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
    record_alloc(call, on_device ? properties->location.id : current_device(),
                 (struct alloc_record){.space = KEY_HANDLE,
                                       .key = result_of(call),
                                       .size = ARGUMENT(size_t, 1),
                                       .kind = MEMORY_PHYSICAL,
                                       .flags = on_device ? 0 : MEMORY_ON_HOST});
}

void on_import_handle(struct call *call) {
    forward(call);
    record_alloc(call, current_device(),
                 (struct alloc_record){.space = KEY_HANDLE, .key = result_of(call), .kind = MEMORY_BORROWED});
}

void on_retain(struct call *call) {
    if (forward(call) && claim(call)) RECORD(RECORD_RETAIN, retain, result_of(call));
}

void on_release(struct call *call) { forward_removal(call, RECORD_FREE, KEY_HANDLE, call->word[0]); }

void on_map(struct call *call) {
    if (forward(call) && claim(call)) RECORD(RECORD_MAP, map, call->word[0], call->word[1], call->word[3]);
}

void on_unmap(struct call *call) { forward_removal(call, RECORD_UNMAP, call->word[0], call->word[1]); }

void on_map_arrays(struct call *call) {
    if (!forward(call) || !claim(call)) return;
    const CUarrayMapInfo *change = ARGUMENT(const CUarrayMapInfo *, 0);
    for (unsigned left = ARGUMENT(unsigned, 1); left; left--, change++) {
        if (change->memOperationType == CU_MEM_OPERATION_TYPE_MAP)
            RECORD(RECORD_MAP, map, .address = (uintptr_t)change->resource, .handle = change->memHandle);
        else
            RECORD(RECORD_UNMAP, unmap, .address = (uintptr_t)change->resource);
    }
}
