#include "base/size.h"
#include "render/export/export.h"
#include "render/export/pickle.h"
#include "sites/frames.h"

#include <string.h>

struct writer {
    struct pickle pickle;
    const struct process *process;
    uint32_t *memo_of_stack;
};

static void set_number(struct writer *writer, const char *key, uint64_t value) {
    pickle_text(&writer->pickle, key);
    pickle_number(&writer->pickle, value);
}

static void set_text(struct writer *writer, const char *key, const char *value) {
    pickle_text(&writer->pickle, key);
    pickle_text(&writer->pickle, value ? value : "");
}

static void begin_list(struct writer *writer, const char *key) {
    pickle_text(&writer->pickle, key);
    pickle_begin_list(&writer->pickle);
}

static void add_frames(struct writer *writer, struct frames frames) {
    FOR_EACH (frame, frames.list) {
        pickle_begin_dict(&writer->pickle);
        set_text(writer, "filename", frame->at.file);
        set_number(writer, "line", (uint64_t)MAXIMUM(frame->at.line, 0));
        set_text(writer, "name", frame->at.function);
        pickle_end_dict(&writer->pickle);
    }
    free(frames.list.items);
}

static void set_frames(struct writer *writer, uint32_t stack) {
    const struct process *process = writer->process;
    pickle_text(&writer->pickle, "frames");
    if (writer->memo_of_stack[stack]) {
        pickle_recall(&writer->pickle, writer->memo_of_stack[stack]);
        return;
    }
    pickle_begin_list(&writer->pickle);
    add_frames(writer, merged_frames(&process->places, stack));
    if (!process->catalog.stacks.items[stack].python) add_frames(writer, forward_frames(&process->places, stack));
    pickle_end_list(&writer->pickle);
    writer->memo_of_stack[stack] = pickle_remember(&writer->pickle);
}

static void add_block(struct writer *writer, const struct block *block, const char *state, uint64_t requested) {
    pickle_begin_dict(&writer->pickle);
    set_number(writer, "address", block->address);
    set_number(writer, "size", block->size);
    set_number(writer, "requested_size", requested);
    set_text(writer, "state", state);
    set_frames(writer, block->stack);
    pickle_end_dict(&writer->pickle);
}

static void add_gap(struct writer *writer, uint64_t start, uint64_t end) {
    if (end > start) add_block(writer, &(struct block){.address = start, .size = end - start}, "inactive", 0);
}

static void add_segment(struct writer *writer, unsigned device, const struct card_state *state,
                        const struct segment *segment) {
    uint64_t at = segment->address, allocated = 0, active = 0, requested = 0, largest = 0;
    pickle_begin_dict(&writer->pickle);
    begin_list(writer, "blocks");
    for (size_t i = 0; i < segment->block_count; i++) {
        const struct block *block = &state->blocks.items[segment->first_block + i];
        add_gap(writer, at, block->address);
        add_block(writer, block, block->is_freed ? "active_pending_free" : "active_allocated", requested_size(block));
        at = block->address + block->size;
        allocated += block->is_freed ? 0 : block->size;
        active += block->size;
        requested += requested_size(block);
        RAISE(largest, block->size);
    }
    add_gap(writer, at, segment->address + segment->size);
    pickle_end_list(&writer->pickle);
    set_number(writer, "device", device);
    set_number(writer, "address", segment->address);
    set_number(writer, "total_size", segment->size);
    set_number(writer, "allocated_size", allocated);
    set_number(writer, "active_size", active);
    set_number(writer, "requested_size", requested);
    set_number(writer, "stream", excess(segment->stream, 1));
    /* The trace does not name the pool, but only the small one has segments of 2 MiB or blocks up to 1 MiB. */
    set_text(writer, "segment_type", (largest ? largest <= MIB : segment->size <= 2 * MIB) ? "small" : "large");
    pickle_text(&writer->pickle, "is_expandable");
    pickle_boolean(&writer->pickle, segment->is_expandable);
    set_frames(writer, segment->stack);
    pickle_end_dict(&writer->pickle);
}

static void add_entry(struct writer *writer, const struct log_entry *entry) {
    static const char *const actions[LOG_ACTIONS] = {
        "alloc",        "free_requested", "free_completed", "segment_alloc",
        "segment_free", "segment_map",    "segment_unmap",  "oom"};
    pickle_begin_dict(&writer->pickle);
    set_text(writer, "action", actions[entry->action]);
    if (entry->action == LOG_OOM)
        set_number(writer, "device_free", entry->device_free);
    else
        set_number(writer, "addr", entry->address);
    set_number(writer, "size", entry->size);
    set_number(writer, "stream", excess(entry->stream, 1));
    set_number(writer, "time_us", entry->time * 1000);
    set_frames(writer, entry->stack);
    pickle_end_dict(&writer->pickle);
}

void render_memory_viz(FILE *file, const struct allocator_log *log) {
    struct writer writer = {pickle_begin(file), log->process,
                            allocate(log->process->catalog.stacks.count, sizeof(uint32_t))};
    unsigned device_count = 1;
    FOR_EACH_DEVICE (device, log->process) device_count = device->index + 1;
    pickle_begin_dict(&writer.pickle);
    begin_list(&writer, "segments");
    for (unsigned device = 0; device < device_count; device++)
        FOR_EACH (segment, log->devices[device].segments) add_segment(&writer, device, &log->devices[device], segment);
    pickle_end_list(&writer.pickle);
    begin_list(&writer, "device_traces");
    for (unsigned device = 0; device < device_count; device++) {
        pickle_begin_list(&writer.pickle);
        FOR_EACH (entry, log->entries)
            if (entry->device == device) add_entry(&writer, entry);
        pickle_end_list(&writer.pickle);
    }
    pickle_end_list(&writer.pickle);
    pickle_end_dict(&writer.pickle);
    pickle_end(&writer.pickle);
    free(writer.memo_of_stack);
}

/* Python's own pickler would note the dict in its memo before the mark. */
bool is_our_memory_viz(const char *start, size_t size) {
    static const char opening[] = "\x80\x02}(X\x08\0\0\0segments";
    return size >= sizeof opening && memcmp(start, opening, sizeof opening - 1) == 0;
}
