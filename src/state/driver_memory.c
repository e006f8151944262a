#include "state/driver_memory.h"

enum { MOST_THREADS = 4096 };

static bool is_segment(const struct allocation *allocation) {
    return allocation->account == ACCOUNT_SEGMENTS && allocation->id.space == KEY_ADDRESS;
}

static struct allocation *find(const struct driver_memory *memory, uint64_t space, uint64_t key) {
    struct allocation_key id = {space, key};
    struct allocation *found;
    HASH_FIND(hh, memory->allocations, &id, sizeof id, found);
    return found;
}

static void change_pool(struct driver_memory *memory, uint64_t handle, uint32_t device, const uint64_t *reserved,
                        int64_t used_change) {
    struct pool_state *pool = NULL;
    FOR_EACH (known, memory->pools)
        if (known->handle == handle) pool = known;
    if (!pool) {
        PUSH(memory->pools, (struct pool_state){.handle = handle, .device = device});
        pool = &LAST(memory->pools);
    }
    memory->devices[pool->device].pool_idle -= excess(pool->reserved, pool->used);
    pool->used += (uint64_t)used_change;
    if (reserved) pool->reserved = *reserved;
    memory->devices[pool->device].pool_idle += excess(pool->reserved, pool->used);
    if (!pool->reserved && !pool->used) *pool = memory->pools.items[--memory->pools.count];
}

static void charge(struct driver_memory *memory, const struct allocation *allocation, bool added) {
    int64_t change = (int64_t)(added ? allocation->size : -allocation->size);
    memory->devices[allocation->device].held[allocation->account] += (uint64_t)change;
    if (allocation->kind == MEMORY_POOLED) change_pool(memory, allocation->pool, allocation->device, NULL, change);
    if (memory->on_change) memory->on_change(memory->listener, allocation, added);
}

static struct allocation *add(struct driver_memory *memory, const struct allocation *model) {
    struct allocation *allocation = NEW(struct allocation);
    *allocation = *model;
    allocation->references = allocation->mappings = 0;
    HASH_ADD(hh, memory->allocations, id, sizeof allocation->id, allocation);
    if (is_segment(allocation))
        INSERT_RANGE(&memory->segments, (struct mapping){allocation->id.key, allocation->size, .backing = allocation});
    charge(memory, allocation, true);
    return allocation;
}

static void drop_if_unused(struct driver_memory *memory, struct allocation *allocation) {
    if (allocation->references || allocation->mappings) return;
    HASH_DEL(memory->allocations, allocation);
    if (is_segment(allocation))
        remove_range(&memory->segments, first_range_from(&memory->segments, allocation->id.key));
    charge(memory, allocation, false);
    free(allocation);
}

/* Whoever maps memory at lent addresses has woken them, and that memory is PyTorch's. */
static void follow_loan(struct driver_memory *memory, struct mapping *mapping) {
    struct allocation *backing = mapping->backing;
    const struct lent_range *range = lent_range_at(&memory->lent, mapping->address);
    if (!range && backing->is_lent)
        lend(&memory->lent,
             (struct lent_range){mapping->address, mapping->size, mapping->origin, .device = backing->device});
    if (!range) return;
    mapping->origin = range->origin;
    set_asleep(&memory->lent, mapping->address, mapping->size, false);
    if (backing->account != ACCOUNT_OUTSIDE) return;
    charge(memory, backing, false);
    backing->account = ACCOUNT_SEGMENTS;
    backing->is_lent = backing->is_private = true;
    charge(memory, backing, true);
}

static void map(struct driver_memory *memory, struct mapping mapping) {
    if (!mapping.backing) return;
    follow_loan(memory, &mapping);
    mapping.backing->mappings++;
    INSERT_RANGE(&memory->mappings, mapping);
}

const struct removals *last_removals(const struct driver_memory *memory, uint64_t thread) {
    struct removals *found;
    HASH_FIND(hh, memory->removals, &thread, sizeof thread, found);
    return found;
}

static void forget_removals(struct driver_memory *memory, uint64_t thread) {
    struct removals *removals = (struct removals *)last_removals(memory, thread);
    if (!removals) return;
    HASH_DEL(memory->removals, removals);
    free(removals->list.items);
    free(removals);
}

/* A trace does not say when a thread ends, so the one that has been quiet for longest makes way. */
static void remember_removal(struct driver_memory *memory, uint64_t thread, struct removal removal) {
    struct removals *removals = (struct removals *)last_removals(memory, thread);
    if (!removals) {
        if (HASH_COUNT(memory->removals) == MOST_THREADS) forget_removals(memory, memory->removals->thread);
        removals = NEW(struct removals);
        removals->thread = thread;
        HASH_ADD(hh, memory->removals, thread, sizeof thread, removals);
    }
    PUSH(removals->list, removal);
}

static void unmap(struct driver_memory *memory, uint64_t address, uint64_t size, uint64_t thread) {
    set_asleep(&memory->lent, address, size, true);
    FOR_EACH_RANGE_IN (struct mapping, page, &memory->mappings, address, MAXIMUM(size, 1)) {
        remember_removal(memory, thread, (struct removal){*page->backing, true, *page});
        page->backing->mappings--;
        drop_if_unused(memory, page->backing);
        remove_range(&memory->mappings, page);
    }
}

static void release(struct driver_memory *memory, const struct free_record *record, uint64_t thread) {
    if (record->space == KEY_ARRAY) unmap(memory, record->key, 0, thread);
    struct allocation *allocation = find(memory, record->space, record->key);
    if (!allocation || !allocation->references) return;
    remember_removal(memory, thread, (struct removal){.allocation = *allocation});
    allocation->references--;
    drop_if_unused(memory, allocation);
}

static void undo(struct driver_memory *memory, uint64_t thread) {
    const struct removals *removals = last_removals(memory, thread);
    if (!removals) return;
    FOR_EACH (removal, removals->list) {
        struct allocation *allocation = find(memory, removal->allocation.id.space, removal->allocation.id.key);
        removal->mapping.backing = allocation ? allocation : add(memory, &removal->allocation);
        if (removal->was_mapping)
            map(memory, removal->mapping);
        else
            removal->mapping.backing->references++;
    }
    forget_removals(memory, thread);
}

static enum account choose_account(const struct driver_memory *memory, const struct alloc_record *alloc) {
    if (alloc->flags & MEMORY_ON_HOST) return ACCOUNT_HOST;
    if (alloc->kind == MEMORY_BORROWED) return ACCOUNT_BORROWED;
    if (alloc->kind == MEMORY_MANAGED) return ACCOUNT_MANAGED;
    if (!(alloc->flags & MEMORY_BY_TORCH)) return ACCOUNT_OUTSIDE;
    const char *no_caching = first_property(memory->catalog, PROPERTY_PYTORCH_NO_CUDA_MEMORY_CACHING);
    bool uncached = alloc->kind == MEMORY_POOLED || (no_caching && strcmp(no_caching, "0") != 0);
    return uncached || !can_see(memory->catalog, SEES_BLOCKS) ? ACCOUNT_UNCACHED : ACCOUNT_SEGMENTS;
}

static void allocate_from_record(struct driver_memory *memory, const struct alloc_record *alloc) {
    if (alloc->device >= TRACE_MAX_DEVICES || alloc->kind >= MEMORY_KINDS) return;
    struct allocation *allocation = find(memory, alloc->space, alloc->key);
    /* Opening shared memory again gives the same key. Any other repeat means that we missed a free. */
    if (allocation && alloc->kind != MEMORY_BORROWED && !allocation->mappings) {
        allocation->references = 0;
        drop_if_unused(memory, allocation);
        allocation = NULL;
    }
    bool is_private = alloc->flags & MEMORY_PRIVATE || memory->open_pools[alloc->device];
    if (!allocation)
        allocation = add(memory, &(struct allocation){.id = {alloc->space, alloc->key},
                                                      .size = alloc->size,
                                                      .context = alloc->context,
                                                      .pool = alloc->pool,
                                                      .origin.stream = alloc->stream,
                                                      .stack = catalog_stack_id(memory->catalog, alloc->stack),
                                                      .device = (uint32_t)alloc->device,
                                                      .kind = (enum memory_kind)alloc->kind,
                                                      .step = (uint32_t)alloc->step,
                                                      .instance = (uint16_t)alloc->instance,
                                                      .in_graph = alloc->flags & MEMORY_IN_GRAPH,
                                                      .is_private = is_private,
                                                      .is_lent = alloc->flags & MEMORY_LENT,
                                                      .account = choose_account(memory, alloc)});
    allocation->references++;
}

static void end_context(struct driver_memory *memory, uint64_t context) {
    struct allocation *allocation, *next;
    HASH_ITER (hh, memory->allocations, allocation, next) {
        bool outlives_context =
            allocation->pool || allocation->id.space == KEY_HANDLE || allocation->kind == MEMORY_GRAPH;
        if (allocation->context != context || outlives_context) continue;
        allocation->references = 0;
        drop_if_unused(memory, allocation);
    }
}

static void map_from_record(struct driver_memory *memory, const struct page_record *record) {
    if (record->asleep_on - 1 < TRACE_MAX_DEVICES) {
        lend(&memory->lent, (struct lent_range){record->address,
                                                record->size,
                                                {.stream = record->stream},
                                                .device = (uint32_t)record->asleep_on - 1,
                                                .is_asleep = true});
        return;
    }
    struct allocation *backing = find(memory, KEY_HANDLE, record->handle);
    if (backing && backing->account == ACCOUNT_BORROWED && !backing->size) { /* an import does not say its size */
        backing->size = record->size;
        charge(memory, backing, true);
    }
    map(memory, (struct mapping){record->address, record->size, {.stream = record->stream}, backing});
}

static void follow_private_pools(struct driver_memory *memory, const struct allocator_call_record *record) {
    if (record->device >= TRACE_MAX_DEVICES) return;
    unsigned *open = &memory->open_pools[record->device];
    if (record->call == ALLOCATOR_POOL_BEGIN) ++*open;
    if (record->call == ALLOCATOR_POOL_END && *open) --*open;
}

void driver_memory_apply(struct driver_memory *memory, const struct record *record, uint64_t thread) {
    struct allocation *allocation;
    switch (record->type) {
    case RECORD_ALLOC: allocate_from_record(memory, &record->alloc); break;
    case RECORD_FREE:
        forget_removals(memory, thread);
        release(memory, &record->free, thread);
        break;
    case RECORD_RETAIN:
        if ((allocation = find(memory, KEY_HANDLE, record->retain.handle))) allocation->references++;
        break;
    case RECORD_MAP: map_from_record(memory, &record->page); break;
    case RECORD_UNMAP:
        forget_removals(memory, thread);
        if (record->unmap.freed_addresses)
            end_loans(&memory->lent, record->unmap.address, record->unmap.freed_addresses);
        else
            unmap(memory, record->unmap.address, record->unmap.size, thread);
        break;
    case RECORD_ALLOCATOR_CALL: follow_private_pools(memory, &record->allocator_call); break;
    case RECORD_UNDO: undo(memory, thread); break;
    case RECORD_POOL:
        if (record->pool.device < TRACE_MAX_DEVICES)
            change_pool(memory, record->pool.pool, (uint32_t)record->pool.device, &record->pool.reserved, 0);
        break;
    case RECORD_CHECKPOINT: driver_memory_clear(memory); break;
    case RECORD_CONTEXT_END: end_context(memory, record->context_end.context); break;
    default: break;
    }
}

static void learn_origin(struct origin *known, struct origin told) {
    *known = (struct origin){known->stream ? known->stream : told.stream, told.pool};
}

void set_origin(struct driver_memory *memory, uint64_t address, uint64_t size, struct origin origin) {
    const struct mapping *segment = range_holding(&memory->segments, address);
    if (segment) learn_origin(&segment->backing->origin, origin);
    struct lent_range *loan = lent_range_at(&memory->lent, address);
    if (loan) learn_origin(&loan->origin, origin);
    struct mapping *first = range_holding(&memory->mappings, address);
    if (first) learn_origin(&first->origin, origin);
    FOR_EACH_RANGE_IN (struct mapping, page, &memory->mappings, address, size) learn_origin(&page->origin, origin);
}

struct origin origin_at(const struct driver_memory *memory, uint64_t address) {
    const struct mapping *range = range_holding(&memory->segments, address);
    if (range) return range->backing->origin;
    if ((range = range_holding(&memory->mappings, address))) return range->origin;
    const struct lent_range *loan = lent_range_at(&memory->lent, address);
    return loan ? loan->origin : (struct origin){0};
}

void driver_memory_set_step(struct driver_memory *memory, struct allocation_key id, uint32_t step) {
    struct allocation *allocation = find(memory, id.space, id.key);
    if (allocation) allocation->step = step;
}

void driver_memory_clear(struct driver_memory *memory) {
    memset(memory->open_pools, 0, sizeof memory->open_pools);
    HASH_FREE_ALL(memory->allocations);
    clear_ranges(&memory->mappings);
    clear_ranges(&memory->segments);
    memory->pools.count = 0;
    while (memory->removals) forget_removals(memory, memory->removals->thread);
    memset(memory->devices, 0, sizeof memory->devices);
    clear_ranges(&memory->lent.ranges);
    memory->lent = (struct lent_memory){0};
}

void driver_memory_free(struct driver_memory *memory) {
    driver_memory_clear(memory);
    free(memory->pools.items);
}
