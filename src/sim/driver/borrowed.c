/* Memory that belongs to someone else: another process, through legacy IPC, or another API. It costs us nothing. */
#include <unistd.h>

#include "sim/driver/driver.h"

struct shared_block {
    char tag[8];
    int pid, card;
    uint64_t id;
    size_t bytes;
};

#define SHARED_BLOCK_TAG "simipc1"

struct import {
    struct shared_block block;
    struct region *region;
    UT_hash_handle hh;
};

struct external {
    struct object object;
    size_t bytes;
};

static struct import *imports;

CALL(cuIpcGetMemHandle, struct ipc_handle *out, char *address) {
    ENTER(NEEDS_CONTEXT);
    const struct region *region = region_overlapping(address, 1);
    if (!out || !region || region->type != LINEAR) return INVALID_VALUE;
    struct shared_block block = {
        SHARED_BLOCK_TAG, getpid(), device_card(region->device), (uintptr_t)region->object.handle, region->bytes,
    };
    *out = (struct ipc_handle){0};
    memcpy(out, &block, sizeof block);
    return OK;
}

static void close_import(struct region *region) {
    struct import *import = region->source;
    HASH_DEL(imports, import);
    free(import);
    addresses_give_back(region->base, region->bytes);
}

CALL(cuIpcOpenMemHandle_v2, char **address, struct ipc_handle in, UNUSED unsigned flags) {
    ENTER(NEEDS_CONTEXT);
    struct shared_block block;
    memcpy(&block, &in, sizeof block);
    if (!address || memcmp(block.tag, SHARED_BLOCK_TAG, sizeof block.tag) != 0) return INVALID_VALUE;
    if (block.pid == getpid()) return INVALID_CONTEXT;
    if (!ledger_has_process(block.pid)) return INVALID_HANDLE;
    int device = device_of_card(block.card);
    if (device < 0) return INVALID_DEVICE;

    struct import *import;
    HASH_FIND(hh, imports, &block, sizeof block, import);
    if (!import) {
        char *base = addresses_take(block.bytes);
        if (!base) return OUT_OF_MEMORY;
        import = NEW(struct import);
        import->block = block;
        import->region = region_create(IPC_OPENED, base, block.bytes, device, context_current(), close_import);
        import->region->source = import;
        HASH_ADD(hh, imports, block, sizeof block, import);
    }
    import->region->references++;
    *address = import->region->base;
    return OK;
}
CALL(cuIpcOpenMemHandle, char **address, struct ipc_handle in, unsigned flags) {
    return cuIpcOpenMemHandle_v2(address, in, flags);
}

CALL(cuIpcCloseMemHandle, char *address) {
    ENTER(NEEDS_CONTEXT);
    struct region *region = region_starting_at(address);
    if (!region || region->type != IPC_OPENED) return INVALID_VALUE;
    if (!--region->references) object_destroy(region);
    return OK;
}

CALL(cuImportExternalMemory, void **handle, const struct external_memory *description) {
    ENTER(NEEDS_CONTEXT);
    if (!handle || !description || !description->bytes) return INVALID_VALUE;
    if (description->type != HANDLE_DESCRIPTOR) return NOT_SUPPORTED;
    if (close(description->descriptor) != 0) return INVALID_HANDLE; /* a successful import owns the descriptor */
    struct external *external = object_create(sizeof *external, EXTERNAL, context_current(), NULL);
    external->bytes = description->bytes;
    *handle = external->object.handle;
    return OK;
}

CALL(cuExternalMemoryGetMappedBuffer, char **address, void *handle, const struct external_buffer *buffer) {
    ENTER(NEEDS_CONTEXT);
    const struct external *external = object_find(handle, EXTERNAL);
    if (!external) return INVALID_HANDLE;
    if (!address || !buffer || !buffer->bytes || buffer->bytes > external->bytes ||
        buffer->offset > external->bytes - buffer->bytes)
        return INVALID_VALUE;
    const struct region *region = region_borrow(buffer->bytes, context_current()->device, context_current());
    if (!region) return OUT_OF_MEMORY;
    *address = region->base;
    return OK;
}

CALL(cuDestroyExternalMemory, void *handle) {
    ENTER(NEEDS_CONTEXT);
    return object_destroy_handle(handle, EXTERNAL);
}
