#include "compact/drain.h"

#include "trace/slots.h"
#include "trace/varint.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/shm.h>

struct drain begin_draining(int fd, const struct trace_header *header) {
    const struct spool *spool = has_spool(header) ? shmat((int)(header->spool - 1), NULL, SHM_RDONLY) : NULL;
    return (struct drain){.spool = spool == MAP_FAILED ? NULL : spool, .fd = fd};
}

static size_t end_of_records(const uint8_t chunk[TRACE_SLOT], size_t at) {
    while (at < TRACE_SLOT && __atomic_load_n(chunk + at, __ATOMIC_ACQUIRE) != RECORD_NONE) {
        uint64_t length;
        const uint8_t *body = varint_get(chunk + at + 1, chunk + TRACE_SLOT, &length);
        if (!body || length > (uint64_t)(chunk + TRACE_SLOT - body)) break;
        at = (size_t)(body - chunk) + length;
    }
    return at;
}

static struct spool_mark written_by_process(const struct spool *spool) {
    uint64_t slot = spool->slot;
    return (struct spool_mark){slot, spool->written};
}

/* The job may wake while we copy. If it writes the same bytes, that is harmless. If it goes on to another chunk, the
 * spool's mark shows that. */
static void drain_from(struct drain *drain, struct spool_mark from) {
    static uint8_t copy[TRACE_SLOT];
    size_t end = end_of_records(drain->spool->bytes, from.at);
    if (!from.slot || end <= from.at) return;
    memcpy(copy, drain->spool->bytes + from.at, end - from.at);
    atomic_thread_fence(memory_order_acquire);
    if (drain->spool->slot == from.slot && holds_trace(drain->fd) &&
        write_records(drain->fd, copy, end - from.at, slot_start(from.slot) + (off_t)from.at))
        drain->drained = (struct spool_mark){from.slot, end};
}

void drain_if_idle(struct drain *drain) {
    if (!drain->spool) return;
    struct spool_mark now = written_by_process(drain->spool);
    if (now.slot == drain->seen.slot && now.at == drain->seen.at)
        drain_from(drain, drain->drained);
    else
        drain->seen = drain->drained = now;
}

void end_draining(struct drain *drain) {
    if (!drain->spool) return;
    drain_from(drain, written_by_process(drain->spool));
    shmdt(drain->spool);
    drain->spool = NULL;
}
