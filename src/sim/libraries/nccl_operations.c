/* Collectives, sends and receives. Ranks really wait for each other and really exchange small buffers, because
 * barriers and start-up checks depend on that. A large buffer arrives as zeros. */
#include <utlist.h>

#include "sim/libraries/nccl.h"

#define LARGEST_CARRIED MEBIBYTE

enum { EVERYONE = -1, NOBODY = -2 };

/* Every operation is some sends and then some receives, each of `count` elements. */
struct operation {
    const char *name;
    struct communicator *communicator;
    void *stream;
    const char *from;
    char *to;
    size_t count;
    int type;
    enum channel channel;
    int sends_to, receives_from; /* a rank, EVERYONE or NOBODY */
    bool scatters, gathers;      /* whether `from` and `to` have a part for each rank */
    bool reduces;
    int reduction;
    bool captured;
    struct operation *prev, *next;
};

static _Thread_local struct operation *queued;
static _Thread_local int group_depth;

static size_t part_bytes(const struct operation *op) { return times(op->count, nccl_type_bytes(op->type)); }
static size_t carried_bytes(const struct operation *op) {
    return part_bytes(op) <= LARGEST_CARRIED ? part_bytes(op) : 0;
}
static bool includes(int ranks, int rank) { return ranks == EVERYONE || ranks == rank; }

static int send_parts(struct operation *op, char *part) {
    int capturing;
    TRY(nccl_connect(op->communicator));
    TRY(nccl_status(library_launch(op->name, op->stream, true)));
    TRY(nccl_status(cu->cuStreamIsCapturing(op->stream, &capturing)));
    op->captured = capturing != NOT_CAPTURING;
    for (int peer = 0; !op->captured && peer < op->communicator->size; peer++) {
        if (!includes(op->sends_to, peer)) continue;
        const char *from = op->from + (op->scatters ? (size_t)peer * part_bytes(op) : 0);
        TRY(nccl_status(cu->private->copy(part, from, carried_bytes(op))));
        TRY(message_send(op->communicator, op->channel, peer, part, carried_bytes(op)));
    }
    return OK;
}

static int deliver(const struct operation *op, char *to, const char *part) {
    return nccl_status(carried_bytes(op) ? cu->private->copy(to, part, carried_bytes(op))
                                         : cu->private->clear(to, part_bytes(op)));
}

static int receive_parts(struct operation *op, char *part) {
    if (op->captured || op->receives_from == NOBODY) return OK;
    char *total = part + carried_bytes(op);
    size_t count = carried_bytes(op) ? op->count : 0;
    for (int peer = 0; peer < op->communicator->size; peer++) {
        if (!includes(op->receives_from, peer)) continue;
        TRY(message_receive(op->communicator, op->channel, peer, op->reduces && !peer ? total : part,
                            carried_bytes(op)));
        if (!op->reduces)
            TRY(deliver(op, op->to + (op->gathers ? (size_t)peer * part_bytes(op) : 0), part));
        else if (peer)
            nccl_combine(total, part, count, op->type, op->reduction);
    }
    if (!op->reduces) return OK;
    nccl_finish(total, count, op->type, op->reduction, op->communicator->size);
    return deliver(op, op->to, total);
}

/* Runs a step in the communicator's context, with room for two parts. */
static int run_step(struct operation *op, int (*step)(struct operation *op, char *part)) {
    TRY(nccl_status(cu->cuCtxPushCurrent(op->communicator->context)));
    char *parts = sim_allocate(2 * carried_bytes(op));
    int status = step(op, parts);
    free(parts);
    cu->cuCtxPopCurrent(NULL);
    return status;
}

/* All sends come before any receive, so one thread can drive several ranks. */
static int run_queued(void) {
    int status = OK;
    for (struct operation *op = queued; op && !status; op = op->next) status = run_step(op, send_parts);
    for (struct operation *op = queued; op && !status; op = op->next) status = run_step(op, receive_parts);
    for (struct operation *next; queued; queued = next) {
        next = queued->next;
        free(queued);
    }
    return status;
}

static int submit(struct operation given, int peer) {
    TRY(sim_injected(given.name));
    if (!given.communicator || !nccl_type_bytes(given.type) || peer < 0 || peer >= given.communicator->size)
        return NCCL_INVALID_ARGUMENT;
    if (given.communicator->aborted) return NCCL_INVALID_USAGE;
    nccl_keep_pace(given.from ? given.from : given.to, part_bytes(&given));
    struct operation *op = NEW(struct operation);
    *op = given;
    DL_APPEND(queued, op);
    return group_depth ? OK : run_queued();
}

CALL(ncclGroupStart, void) {
    INJECT();
    group_depth++;
    return OK;
}

CALL(ncclGroupEnd, void) {
    if (!group_depth) return NCCL_INVALID_USAGE;
    int injected = sim_injected(__func__), status = --group_depth ? OK : run_queued();
    return injected ? injected : status;
}

#define BUFFERS const char *from, char *to, size_t count, int type
#define WHERE struct communicator *communicator, void *stream
#define OPERATION(...) \
    (struct operation) { __func__, communicator, stream, from, to, count, type, __VA_ARGS__ }
#define ALL_TO_ALL .sends_to = EVERYONE, .receives_from = EVERYONE

static int everyone_if_root(const struct communicator *communicator, int root) {
    return communicator && communicator->rank == root ? EVERYONE : NOBODY;
}

CALL(ncclAllReduce, BUFFERS, int reduction, WHERE) {
    return submit(OPERATION(ALL_TO_ALL, .reduces = true, .reduction = reduction), 0);
}

CALL(ncclReduceScatter, BUFFERS, int reduction, WHERE) {
    return submit(OPERATION(ALL_TO_ALL, .scatters = true, .reduces = true, .reduction = reduction), 0);
}

CALL(ncclAllGather, BUFFERS, WHERE) { return submit(OPERATION(ALL_TO_ALL, .gathers = true), 0); }
CALL(ncclAlltoAll, BUFFERS, WHERE) { return submit(OPERATION(ALL_TO_ALL, .scatters = true, .gathers = true), 0); }

CALL(ncclReduce, BUFFERS, int reduction, int root, WHERE) {
    int senders = everyone_if_root(communicator, root);
    return submit(OPERATION(.sends_to = root, .receives_from = senders, .reduces = true, .reduction = reduction), root);
}

CALL(ncclGather, BUFFERS, int root, WHERE) {
    return submit(OPERATION(.sends_to = root, .receives_from = everyone_if_root(communicator, root), .gathers = true),
                  root);
}

CALL(ncclScatter, BUFFERS, int root, WHERE) {
    return submit(OPERATION(.sends_to = everyone_if_root(communicator, root), .receives_from = root, .scatters = true),
                  root);
}

CALL(ncclBroadcast, BUFFERS, int root, WHERE) {
    return submit(OPERATION(.sends_to = everyone_if_root(communicator, root), .receives_from = root), root);
}

CALL(ncclBcast, char *to, size_t count, int type, int root, WHERE) {
    const char *from = to;
    return submit(OPERATION(.sends_to = everyone_if_root(communicator, root), .receives_from = root), root);
}

CALL(ncclSend, const char *from, size_t count, int type, int peer, WHERE) {
    char *to = NULL;
    return submit(OPERATION(.channel = POINT_TO_POINT, .sends_to = peer, .receives_from = NOBODY), peer);
}

CALL(ncclRecv, char *to, size_t count, int type, int peer, WHERE) {
    const char *from = NULL;
    return submit(OPERATION(.channel = POINT_TO_POINT, .sends_to = NOBODY, .receives_from = peer), peer);
}
