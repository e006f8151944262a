/* What the process holds from CUDA, kept up to date as records are applied. */
#ifndef VRAMTRACE_STATE_DRIVER_MEMORY_H
#define VRAMTRACE_STATE_DRIVER_MEMORY_H

#include "base/hash.h"
#include "sites/catalog.h"
#include "state/lent_memory.h"

enum account {
    ACCOUNT_SEGMENTS, /* PyTorch's caching allocator carves blocks out of these */
    ACCOUNT_UNCACHED, /* PyTorch's tensors, where it takes each straight from CUDA */
    ACCOUNT_OUTSIDE,
    ACCOUNT_MANAGED, /* may live on the host, and exceed the card */
    ACCOUNT_BORROWED,
    ACCOUNT_HOST, /* pinned */
    ACCOUNTS,
};

struct allocation {
    struct allocation_key {
        uint64_t space, key;
    } id;
    uint64_t size, context, pool;
    struct origin origin;
    uint32_t stack, device;
    uint32_t references, mappings;
    enum memory_kind kind;
    enum account account;
    uint32_t step;
    uint16_t instance;
    bool in_graph, is_private, is_lent;
    UT_hash_handle hh;
};

struct mapping {
    uint64_t address, size;
    struct origin origin;
    struct allocation *backing;
};

struct device_memory {
    uint64_t held[ACCOUNTS];
    uint64_t pool_idle; /* reserved by stream-ordered pools, and not handed out */
};

struct pool_state {
    uint64_t handle, reserved, used;
    uint32_t device;
};

struct removal {
    struct allocation allocation;
    bool was_mapping;
    struct mapping mapping;
};

/* What a thread's last free or unmap took away, in case its next record undoes it. */
struct removals {
    uint64_t thread;
    ARRAY(struct removal) list;
    UT_hash_handle hh;
};

typedef void allocation_listener(void *listener, const struct allocation *, bool added);

struct driver_memory {
    struct allocation *allocations;
    struct range_map mappings;
    struct range_map segments; /* leads from an address to its allocation */
    ARRAY(struct pool_state) pools;
    struct removals *removals; /* the oldest first */
    struct lent_memory lent;
    struct device_memory devices[TRACE_MAX_DEVICES];
    unsigned open_pools[TRACE_MAX_DEVICES]; /* private ones, which PyTorch is allocating to */
    allocation_listener *on_change;
    void *listener;
    const struct catalog *catalog;
};

/* Ignores records of other layers. */
void driver_memory_apply(struct driver_memory *, const struct record *, uint64_t thread);

/* NULL if the thread has none. */
const struct removals *last_removals(const struct driver_memory *, uint64_t thread);

/* For a block that names its stream. */
void set_origin(struct driver_memory *, uint64_t address, uint64_t size, struct origin);
struct origin origin_at(const struct driver_memory *, uint64_t address);

void driver_memory_set_step(struct driver_memory *, struct allocation_key, uint32_t step);
void driver_memory_clear(struct driver_memory *); /* without telling the listener */
void driver_memory_free(struct driver_memory *);

#endif
