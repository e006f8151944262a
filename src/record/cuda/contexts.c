/* Contexts, which cost memory that no call reports, and take their allocations with them when they go. */
#include "record/cuda/card.h"
#include "record/cuda/driver.h"
#include "record/cuda/failures.h"
#include "record/cuda/memory.h"
#include "record/cuda/nvml.h"

#include <stdlib.h>

static _Atomic uintptr_t primary_contexts[TRACE_MAX_DEVICES];

static bool is_known_device(int device) { return device >= 0 && device < TRACE_MAX_DEVICES; }

static bool is_primary_active(int device) {
    unsigned flags;
    int active;
    return ASK_DRIVER(cuDevicePrimaryCtxGetState, device, &flags, &active) && active;
}

/* The fall in free memory includes what neighbours took meanwhile, and NVML's entry for us does not. It may bear the
 * host's pid, so we are taken to be the smallest that is new. */
static uint64_t own_part_of(uint64_t fall, void *card, const nvmlProcessInfo_v1_t *earlier, unsigned earlier_count) {
    nvmlProcessInfo_v1_t *processes;
    unsigned count = nvml_list_processes(card, &processes);
    for (unsigned i = 0; i < count; i++) {
        bool is_new = true;
        for (unsigned j = 0; j < earlier_count; j++) is_new &= earlier[j].pid != processes[i].pid;
        uint64_t bytes = processes[i].usedGpuMemory;
        if (is_new && bytes && bytes < fall) fall = bytes;
    }
    free(processes);
    return fall;
}

static void forward_creation(struct call *call, int device) {
    void *card = record_device(device) ? nvml_card(device) : NULL;
    nvmlProcessInfo_v1_t *earlier;
    unsigned earlier_count = nvml_list_processes(card, &earlier);
    uint64_t before, after, cost = 0;
    bool measured = nvml_free_memory(card, &before);
    if (forward(call)) {
        if (measured && nvml_free_memory(card, &after) && after < before)
            cost = own_part_of(before - after, card, earlier, earlier_count);
        RECORD(RECORD_CONTEXT, context, result_of(call), device, cost);
        record_card(device);
    } else {
        record_call_failure(call, device, 0, 0);
    }
    free(earlier);
}

static bool is_repeat(const struct call *call) {
    return call->outer && call->outer->hook->handler == call->hook->handler;
}

void on_context_create(struct call *call) {
    int device = ARGUMENT(int, call->hook->words - 1); /* the last argument in every version */
    if (is_known_device(device) && !is_repeat(call))
        forward_creation(call, device);
    else
        forward(call);
}

/* Only a new look at the card shows what the context gave back. */
static void record_end(uintptr_t context, int device) {
    if (!context || !is_recording()) return;
    RECORD(RECORD_CONTEXT_END, context_end, context);
    record_card(device);
}

void on_context_destroy(struct call *call) {
    int device = current_device();
    if (forward(call)) record_end(call->word[0], device);
}

void on_primary_retain(struct call *call) {
    int device = ARGUMENT(int, 1);
    if (is_known_device(device) && !is_repeat(call) && !is_primary_active(device))
        forward_creation(call, device);
    else
        forward(call);
    if (is_known_device(device) && call->status == CUDA_SUCCESS) primary_contexts[device] = result_of(call);
}

static void record_primary_end(int device) {
    if (is_known_device(device)) record_end(primary_contexts[device], device);
}

void on_primary_release(struct call *call) {
    if (forward(call) && !is_primary_active(ARGUMENT(int, 0))) record_primary_end(ARGUMENT(int, 0));
}

void on_primary_reset(struct call *call) {
    if (forward(call) && claim(call)) record_primary_end(ARGUMENT(int, 0));
}

void on_device_reset(struct call *call) {
    uintptr_t context = current_context();
    int device = current_device();
    if (forward(call) && claim(call)) record_end(context, device);
}
