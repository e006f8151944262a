/* What the NCCL files share. */
#ifndef VRAMTRACE_SIM_NCCL_H
#define VRAMTRACE_SIM_NCCL_H

#include "sim/libraries/abi.h"
#include "sim/libraries/library.h"

/* nccl_memory.c */

/* Returns a CUDA status. */
int nccl_allocate(char **base, int device, size_t bytes);
void nccl_free(char *base);

/* nccl.c */

enum channel { COLLECTIVE, POINT_TO_POINT, CHANNEL_COUNT };

struct peer {
    int pid; /* 0 until it has joined */
    uint64_t sent[CHANNEL_COUNT], received[CHANNEL_COUNT];
};

struct communicator {
    struct nccl_id id;
    int rank, size, device, splits;
    void *context;
    _Atomic bool aborted;
    char *control, *transport;
    struct peer peers[];
};

/* Turns a CUDA status into NCCL's, and keeps the text for ncclGetLastError. */
int nccl_status(int cuda_status);

/* Takes the buffers for talking to other ranks, unless it has them. NCCL has done this on first use since 2.22. */
int nccl_connect(struct communicator *communicator);

/* nccl_messages.c: ranks talk through files in the run's folder */

int message_announce(const struct communicator *communicator);
int message_await_members(struct communicator *communicator);
int message_send(struct communicator *from, enum channel channel, int peer, const void *data, size_t bytes);
/* Waits for the message. Whatever part of `data` it does not fill becomes zero. */
int message_receive(struct communicator *to, enum channel channel, int peer, void *data, size_t bytes);

/* nccl_pace.c */

/* Before each operation. It may sleep. */
void nccl_keep_pace(const void *buffer, size_t bytes);

/* nccl_reduce.c */

size_t nccl_type_bytes(int type);
void nccl_combine(void *total, const void *part, size_t count, int type, int operation);
void nccl_finish(void *total, size_t count, int type, int operation, int ranks);

#endif
