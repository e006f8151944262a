/* What the handlers of all kinds of memory share. */
#ifndef VRAMTRACE_RECORD_CUDA_MEMORY_H
#define VRAMTRACE_RECORD_CUDA_MEMORY_H

#include "record/cuda/api.h"
#include "record/cuda/call.h"

/* After the real call: records the allocation, or its failure, in the given device and the current context. */
void record_alloc(struct call *, int device, struct alloc_record alloc);

/* Makes the real call with the record written first, and retracts the record if the call fails. */
void forward_removal(struct call *, enum record_type, uint64_t first_field, uint64_t second_field);

/* The host memory that has been registered since the last time that none was. */
uint64_t most_registered_bytes(void);

/* NO_DEVICE for the host's memory. */
int device_at(CUmemLocation);

/* The handle or address that a successful call stored through its first argument. */
static inline uint64_t result_of(const struct call *call) {
    return call->status == 0 && call->word[0] ? *ARGUMENT(const uint64_t *, 0) : 0;
}

#endif
