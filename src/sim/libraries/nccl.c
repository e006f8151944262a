/* NCCL's communicators. */
#include "sim/libraries/nccl.h"

#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "sim/common/errors.h"

static _Atomic int last_cuda_error;

/* NCCL has no code for running out of memory. Only this text tells. */
int nccl_status(int cuda_status) {
    if (!cuda_status) return OK;
    last_cuda_error = cuda_status;
    return NCCL_CUDA_ERROR;
}

EXPORT const char *ncclGetLastError(UNUSED void *communicator) {
    static _Thread_local char text[160];
    int code = last_cuda_error;
    if (!code) return "";
    snprintf(text, sizeof text, "Cuda failure %d '%s'", code,
             error_text(code) ? error_text(code)->message : "unknown error");
    return text;
}

static struct nccl_id new_id(void) {
    static _Atomic unsigned made;
    struct nccl_id id = {0};
    snprintf(id.text, sizeof id.text, "nccl-%d-%llx-%u", getpid(), (unsigned long long)time(NULL), made++);
    return id;
}

CALL(ncclGetUniqueId, struct nccl_id *id) {
    INJECT();
    if (!id) return NCCL_INVALID_ARGUMENT;
    *id = new_id();
    return OK;
}

static void release_memory(struct communicator *communicator) {
    if (cu->cuCtxPushCurrent(communicator->context) != OK) return;
    nccl_free(communicator->control);
    nccl_free(communicator->transport);
    communicator->control = communicator->transport = NULL;
    cu->cuCtxPopCurrent(NULL);
}

/* An id becomes part of a file name. */
static bool is_ours(const struct nccl_id *id) {
    return memchr(id->text, 0, sizeof id->text) && strncmp(id->text, "nccl-", 5) == 0 && !strchr(id->text, '/');
}

/* Does not wait for the other ranks, which this thread may be about to create. The first message does. */
static int create(struct communicator **out, int size, struct nccl_id id, int rank, int device) {
    if (!out || size < 1 || rank < 0 || rank >= size || !is_ours(&id)) return NCCL_INVALID_ARGUMENT;
    *out = NULL;
    void *context;
    TRY(nccl_status(client_primary(device, &context)));
    TRY(nccl_status(cu->cuCtxPushCurrent(context)));
    struct communicator *communicator = sim_allocate(sizeof *communicator + (size_t)size * sizeof(struct peer));
    *communicator = (struct communicator){.id = id, .rank = rank, .size = size, .device = device, .context = context};
    int status = nccl_status(library_load(NCCL));
    if (!status && sim_costs()->communicator)
        status = nccl_status(nccl_allocate(&communicator->control, device, sim_costs()->communicator));
    cu->cuCtxPopCurrent(NULL);
    if (!status) status = message_announce(communicator);
    if (status) {
        release_memory(communicator);
        free(communicator);
        return status;
    }
    *out = communicator;
    return OK;
}

static int create_here(struct communicator **out, int size, struct nccl_id id, int rank) {
    int device;
    TRY(nccl_status(client_use_context()));
    TRY(nccl_status(client_device(&device)));
    return create(out, size, id, rank, device);
}

int nccl_connect(struct communicator *communicator) {
    if (communicator->transport || communicator->size == 1 || !sim_costs()->peer_buffers) return OK;
    return nccl_status(nccl_allocate(&communicator->transport, communicator->device, sim_costs()->peer_buffers));
}

CALL(ncclCommInitRank, struct communicator **out, int size, struct nccl_id id, int rank) {
    INJECT();
    return create_here(out, size, id, rank);
}

CALL(ncclCommInitRankConfig, struct communicator **out, int size, struct nccl_id id, int rank, UNUSED void *config) {
    INJECT();
    return create_here(out, size, id, rank);
}

CALL(ncclCommInitRankScalable, struct communicator **out, int size, int rank, int id_count, const struct nccl_id *ids,
     UNUSED void *config) {
    INJECT();
    return id_count > 0 && ids ? create_here(out, size, *ids, rank) : NCCL_INVALID_ARGUMENT;
}

CALL(ncclCommInitAll, struct communicator **out, int size, const int *devices) {
    INJECT();
    if (!out) return NCCL_INVALID_ARGUMENT;
    TRY(nccl_status(client_connect()));
    struct nccl_id id = new_id();
    for (int rank = 0; rank < size; rank++) {
        int status = create(&out[rank], size, id, rank, devices ? devices[rank] : rank);
        while (status && rank--) {
            release_memory(out[rank]);
            free(out[rank]);
            out[rank] = NULL;
        }
        if (status) return status;
    }
    return OK;
}

CALL(ncclCommSplit, struct communicator *parent, int colour, int key, struct communicator **out, UNUSED void *config) {
    INJECT();
    if (!parent || !out) return NCCL_INVALID_ARGUMENT;
    struct {
        int colour, key;
    } ours = {colour, key}, theirs;
    int size = 0, rank = 0, split = parent->splits++;
    *out = NULL;
    for (int peer = 0; peer < parent->size; peer++) TRY(message_send(parent, COLLECTIVE, peer, &ours, sizeof ours));
    for (int peer = 0; peer < parent->size; peer++) {
        TRY(message_receive(parent, COLLECTIVE, peer, &theirs, sizeof theirs));
        if (theirs.colour != colour) continue;
        size++;
        rank += theirs.key < key || (theirs.key == key && peer < parent->rank);
    }
    if (colour < 0) return OK;
    struct nccl_id id = {0};
    if (snprintf(id.text, sizeof id.text, "%s-%d-%d", parent->id.text, split, colour) >= (int)sizeof id.text)
        return NCCL_INVALID_USAGE;
    return create(out, size, id, rank, parent->device);
}

CALL(ncclCommDestroy, struct communicator *communicator) {
    INJECT();
    if (communicator) release_memory(communicator);
    free(communicator);
    return OK;
}

/* Another thread may be waiting on it, and must find the flag, so the communicator itself stays. */
CALL(ncclCommAbort, struct communicator *communicator) {
    INJECT();
    if (!communicator) return OK;
    communicator->aborted = true;
    release_memory(communicator);
    return OK;
}

#define QUERY(name, type, value)                                     \
    CALL(name, const struct communicator *communicator, type *out) { \
        INJECT();                                                    \
        if (!communicator || !out) return NCCL_INVALID_ARGUMENT;     \
        *out = (value);                                              \
        return OK;                                                   \
    }

CALL(ncclCommRegister, UNUSED void *communicator, void *buffer, UNUSED size_t bytes, void **registration) {
    INJECT();
    *registration = buffer;
    return OK;
}

CALL(ncclCommWindowRegister, UNUSED void *communicator, void *buffer, UNUSED size_t bytes, void **window) {
    INJECT();
    *window = buffer;
    return OK;
}

CALL(ncclRedOpCreatePreMulSum, int *operation) {
    INJECT();
    *operation = NCCL_AVERAGE + 1;
    return OK;
}

/* clang-format off */
QUERY(ncclCommCount, int, communicator->size) QUERY(ncclCommUserRank, int, communicator->rank)
QUERY(ncclCommCuDevice, int, communicator->device) QUERY(ncclCommGetAsyncError, int, OK)
IGNORED_CALL(ncclCommFinalize) IGNORED_CALL(ncclCommDeregister) IGNORED_CALL(ncclCommWindowDeregister)
IGNORED_CALL(ncclRedOpDestroy)
    /* clang-format on */
