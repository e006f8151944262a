#include "passes/lean_peak.h"

#include "passes/playback.h"
#include "state/live_blocks.h"

static void on_change(void *bytes, const struct live_block *entry, enum block_change change) {
    if (change == BLOCK_FREED) *(uint64_t *)bytes -= entry->block.size;
}

static uint64_t find_position(const struct process *process, const struct device *device) {
    uint64_t bytes = 0, most = 0, position = 0;
    struct live_blocks blocks = {.on_change = on_change, .listener = &bytes};
    struct trace_reader reader;
    reopen_trace(&reader, process);
    for (struct record record; reader.position < process->records && trace_read(&reader, &record);) {
        if (record.type == RECORD_BLOCK_FREE) free_block(&blocks, record.block_free.address, reader.thread);
        if (record.type != RECORD_BLOCK || record.block.device != device->index) continue;
        struct block block = block_from_record(&record.block, &process->catalog);
        if (is_convolution_workspace(place_of(process, block.stack))) continue;
        add_block(&blocks, &block, reader.thread);
        bytes += block.size;
        if (bytes > most) most = bytes, position = reader.position;
    }
    trace_reader_close(&reader);
    live_blocks_clear(&blocks);
    return position;
}

struct card_state take_lean_peak(struct process *process, const struct device *device) {
    bool has_workspace = false;
    FOR_EACH (block, device->peak.blocks) has_workspace |= is_convolution_workspace(place_of(process, block->stack));
    if (!has_workspace) return (struct card_state){0};
    struct playback *playback = begin_revisit(process);
    struct card_state state = revisit(playback, device, find_position(process, device));
    end_revisit(playback);
    return state;
}
