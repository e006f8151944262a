#include "trace/spool.h"

#include "base/system.h"

#include <sys/mman.h>
#include <sys/shm.h>

struct spool *create_spool(void) {
    int id = shmget(IPC_PRIVATE, sizeof(struct spool), 0600);
    if (id < 0) return NULL;
    struct spool *spool = shmat(id, NULL, 0);
    shmctl(id, IPC_RMID, NULL);
    if (spool == MAP_FAILED) return NULL;
    madvise(spool, sizeof *spool, MADV_DONTFORK); /* or a child would pass for the compactor */
    spool->id = id;
    return spool;
}

bool is_spool_shared(const struct spool *spool) {
    struct shmid_ds status;
    return shmctl(spool->id, IPC_STAT, &status) == 0 && status.shm_nattch > 1;
}

bool has_spool(const struct trace_header *header) {
    struct shmid_ds status;
    return header->spool && header->own_pid_space == pid_space() &&
           shmctl((int)(header->spool - 1), IPC_STAT, &status) == 0 && (uint64_t)status.shm_cpid == header->own_pid &&
           status.shm_segsz == sizeof(struct spool);
}
