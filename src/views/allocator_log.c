#include "views/allocator_log.h"

#include "state/live_blocks.h"

enum { STREAM_LOOK_BACK = 16 };

struct log_reader {
    struct allocator_log *log;
    size_t max_entries;
    struct trace_reader trace;
    struct driver_memory memory;
    struct live_blocks blocks;
    uint64_t device_free[TRACE_MAX_DEVICES];
};

static const struct device *used_device(const struct log_reader *reader, uint64_t index) {
    const struct device *device = index < TRACE_MAX_DEVICES ? reader->log->process->devices[index] : NULL;
    return device && device->is_used ? device : NULL;
}

static void keep_latest(struct allocator_log *log, size_t count) {
    size_t dropped = excess(log->entries.count, count);
    if (!dropped) return;
    memmove(log->entries.items, log->entries.items + dropped, count * sizeof *log->entries.items);
    log->entries.count = count;
    log->dropped_entries += dropped;
}

static void add_entry(struct log_reader *reader, enum log_action action, struct log_entry entry) {
    if (reader->trace.is_in_summary) return;
    entry.action = action;
    entry.time = reader->trace.time;
    if (reader->log->entries.count / 2 > reader->max_entries) keep_latest(reader->log, reader->max_entries);
    PUSH(reader->log->entries, entry);
}

/* Only the first block in new memory names the stream, just after that memory's own entry. */
static void learn_stream(struct log_reader *reader, const struct block_record *block) {
    set_origin(&reader->memory, block->address, block->size, (struct origin){.stream = block->stream});
    size_t count = reader->log->entries.count;
    for (size_t i = excess(count, STREAM_LOOK_BACK); i < count; i++) {
        struct log_entry *entry = &reader->log->entries.items[i];
        if (!entry->stream && entry->address < block->address + block->size &&
            block->address < entry->address + entry->size)
            entry->stream = block->stream;
    }
}

static bool stands_as_segment(const struct log_reader *reader, const struct allocation *allocation) {
    const struct device *device = used_device(reader, allocation->device);
    return device && allocation->id.space == KEY_ADDRESS &&
           (allocation->account == ACCOUNT_UNCACHED || (allocation->account == ACCOUNT_OUTSIDE && !device->has_blocks));
}

static void on_allocation(void *listener, const struct allocation *allocation, bool added) {
    struct log_reader *reader = listener;
    bool is_block_too = stands_as_segment(reader, allocation);
    if (!is_block_too && (allocation->account != ACCOUNT_SEGMENTS || allocation->id.space != KEY_ADDRESS)) return;
    struct log_entry entry = {.device = allocation->device,
                              .stack = allocation->stack,
                              .address = allocation->id.key,
                              .size = allocation->size,
                              .stream = allocation->origin.stream};
    if (is_block_too && !added) {
        add_entry(reader, LOG_FREE_REQUESTED, entry);
        add_entry(reader, LOG_FREE_COMPLETED, entry);
    }
    add_entry(reader, added ? LOG_SEGMENT_ALLOC : LOG_SEGMENT_FREE, entry);
    if (is_block_too && added) add_entry(reader, LOG_ALLOC, entry);
}

/* PyTorch has one entry for a run of pages, where CUDA sees a call for each. */
static void add_page(struct log_reader *reader, enum log_action action, const struct allocation *backing,
                     struct mapping page) {
    if (!backing || backing->account != ACCOUNT_SEGMENTS) return;
    struct log_entry *last = reader->log->entries.count ? &LAST(reader->log->entries) : NULL;
    if (last && last->action == action && last->address + last->size == page.address)
        last->size += page.size;
    else
        add_entry(reader, action,
                  (struct log_entry){.device = backing->device,
                                     .stack = backing->stack,
                                     .address = page.address,
                                     .size = page.size,
                                     .stream = page.origin.stream});
}

static void add_removed_pages(struct log_reader *reader, enum log_action action) {
    const struct removals *removals = last_removals(&reader->memory, reader->trace.thread);
    if (!removals) return;
    FOR_EACH (removal, removals->list)
        if (removal->was_mapping) add_page(reader, action, &removal->allocation, removal->mapping);
}

static void on_map(struct log_reader *reader, const struct map_record *map) {
    struct allocation_key id = {KEY_HANDLE, map->handle};
    struct allocation *backing;
    HASH_FIND(hh, reader->memory.allocations, &id, sizeof id, backing);
    add_page(reader, LOG_SEGMENT_MAP, backing, (struct mapping){.address = map->address, .size = map->size});
}

static struct log_entry block_entry(const struct log_reader *reader, const struct block *block) {
    return (struct log_entry){.device = block->device,
                              .stack = block->stack,
                              .address = block->address,
                              .size = requested_size(block),
                              .stream = origin_at(&reader->memory, block->address).stream};
}

static void on_block(struct log_reader *reader, const struct block_record *record) {
    if (!used_device(reader, record->device)) return;
    struct block block = block_from_record(record, &reader->log->process->catalog);
    if (record->stream) learn_stream(reader, record);
    add_block(&reader->blocks, &block, reader->trace.thread);
    add_entry(reader, LOG_ALLOC, block_entry(reader, &block));
}

static void on_block_change(void *reader, const struct live_block *entry, enum block_change change) {
    add_entry(reader, change == BLOCK_FREED ? LOG_FREE_REQUESTED : LOG_FREE_COMPLETED,
              block_entry(reader, &entry->block));
}

static void on_failure(struct log_reader *reader, const struct failure_record *failure) {
    bool is_retried_by_torch = (failure->flags & (MEMORY_BY_TORCH | MEMORY_FROM_BLOCKS)) == MEMORY_BY_TORCH;
    uint64_t device = failure->device - 1;
    if (!used_device(reader, device) || failure->flags & (MEMORY_ON_HOST | MEMORY_UNCONFIRMED) || is_retried_by_torch)
        return;
    add_entry(reader, LOG_OOM,
              (struct log_entry){.device = (uint32_t)device,
                                 .stack = catalog_stack_id(&reader->log->process->catalog, failure->stack),
                                 .size = failure->size,
                                 .stream = failure->stream,
                                 .device_free = reader->device_free[device]});
}

/* A history with a hole in it would not add up. */
static void on_checkpoint(struct log_reader *reader) {
    keep_latest(reader->log, 0);
    live_blocks_clear(&reader->blocks);
}

static void apply(struct log_reader *reader, const struct record *record) {
    if (record->type == RECORD_UNDO) add_removed_pages(reader, LOG_SEGMENT_MAP);
    driver_memory_apply(&reader->memory, record, reader->trace.thread);
    switch (record->type) {
    case RECORD_BLOCK: on_block(reader, &record->block); break;
    case RECORD_BLOCK_FREE: free_block(&reader->blocks, record->block_free.address, reader->trace.thread); break;
    case RECORD_EVENT_WAIT:
    case RECORD_EVENT_DONE: follow_stream_waits(&reader->blocks, record, reader->trace.thread); break;
    case RECORD_CHECKPOINT: on_checkpoint(reader); break;
    case RECORD_MAP: on_map(reader, &record->map); break;
    case RECORD_UNMAP: add_removed_pages(reader, LOG_SEGMENT_UNMAP); break;
    case RECORD_FAILURE: on_failure(reader, &record->failure); break;
    case RECORD_CARD:
        if (used_device(reader, record->card.device)) reader->device_free[record->card.device] = record->card.free;
        break;
    default: break;
    }
}

static void take_state(struct log_reader *reader) {
    struct allocator_log *log = reader->log;
    FOR_EACH_LIVE_BLOCK (entry, &reader->blocks) {
        const struct block *block = &entry->block;
        if (is_asleep(&reader->memory.lent, block->address)) continue;
        PUSH(log->devices[block->device].blocks, *block);
        if (!block->is_freed) PUSH(log->live, (struct live_memory){block->device, block->stack, block->size});
    }
    FOR_EACH_DEVICE (device, log->process) {
        struct usage_builder builder = begin_usage(&log->devices[device->index], &log->process->places);
        build_segments(&builder, &reader->memory, device->index);
        finish_usage(&builder);
    }
    for (const struct allocation *each = reader->memory.allocations; each; each = each->hh.next) {
        if (each->account == ACCOUNT_OUTSIDE || each->account == ACCOUNT_UNCACHED)
            PUSH(log->live, (struct live_memory){each->device, each->stack, each->size});
        if (!stands_as_segment(reader, each)) continue;
        struct card_state *state = &log->devices[each->device];
        PUSH(state->segments, (struct segment){.address = each->id.key,
                                               .size = each->size,
                                               .stack = each->stack,
                                               .first_block = state->blocks.count,
                                               .block_count = 1});
        PUSH(state->blocks, (struct block){.address = each->id.key, .size = each->size, .stack = each->stack});
    }
}

bool read_allocator_log(struct allocator_log *log, const struct process *process, uint64_t position,
                        size_t max_entries) {
    *log = (struct allocator_log){.process = process};
    struct log_reader reader = {.log = log, .max_entries = max_entries};
    reader.memory =
        (struct driver_memory){.on_change = on_allocation, .listener = &reader, .catalog = &process->catalog};
    reader.blocks = (struct live_blocks){.on_change = on_block_change, .listener = &reader};
    struct record record;
    reopen_trace(&reader.trace, process);
    while (reader.trace.position < position && trace_read(&reader.trace, &record)) apply(&reader, &record);
    bool is_whole = reader.trace.position >= position;
    keep_latest(log, max_entries);
    take_state(&reader);
    live_blocks_clear(&reader.blocks);
    driver_memory_free(&reader.memory);
    trace_reader_close(&reader.trace);
    return is_whole;
}

void free_allocator_log(struct allocator_log *log) {
    for (int i = 0; i < TRACE_MAX_DEVICES; i++) free_card_state(&log->devices[i]);
    free(log->entries.items);
    free(log->live.items);
}
