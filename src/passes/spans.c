#include "passes/spans.h"

#include "state/driver_memory.h"
#include "state/live_blocks.h"

struct reading {
    const struct process *process;
    struct trace_reader reader;
    struct live_blocks blocks;
    struct driver_memory memory;
    uint32_t serial; /* which tags what the open span allocates; zero between spans */
    struct span span;
    struct span_memory now; /* on all cards */
    uint64_t held[TRACE_MAX_DEVICES];
    bool is_at_peak;
};

static int largest_first(const void *a, const void *b) {
    return COMPARE(((const struct span_site *)b)->bytes, ((const struct span_site *)a)->bytes);
}

static void take_sites(struct span_memory *into, const struct span_memory *now) {
    into->sites.count = 0;
    FOR_EACH (each, now->sites)
        if (each->bytes && each->device == into->device) PUSH(into->sites, *each);
    SORT(into->sites, largest_first);
}

static void change(struct reading *reading, uint32_t stack, unsigned device, uint64_t size, bool added) {
    const struct place *place = place_of(reading->process, stack);
    if (device >= TRACE_MAX_DEVICES || place->category == CATEGORY_WORKSPACE || place->site->owner) return;
    if (!added && reading->is_at_peak) take_sites(&reading->span.peak, &reading->now);
    reading->is_at_peak &= added;

    struct span_site *own = NULL;
    FOR_EACH (each, reading->now.sites)
        if (each->site == place->site && each->device == device) own = each;
    if (!own) {
        PUSH(reading->now.sites, (struct span_site){place->site, device, 0, 0});
        own = &LAST(reading->now.sites);
    }
    own->bytes += added ? size : -size;
    own->count += added ? 1 : UINT64_MAX;
    reading->held[device] += added ? size : -size;
    if (reading->held[device] <= reading->span.peak.bytes) return;
    reading->span.peak.bytes = reading->held[device];
    reading->span.peak.device = device;
    reading->is_at_peak = true;
}

static void on_block_change(void *listener, const struct live_block *entry, enum block_change what) {
    struct reading *reading = listener;
    if (what == BLOCK_FREED && reading->serial && entry->tag == reading->serial)
        change(reading, entry->block.stack, entry->block.device, entry->block.size, false);
}

static void on_allocation(void *listener, const struct allocation *allocation, bool added) {
    struct reading *reading = listener;
    if (!reading->serial || (allocation->account != ACCOUNT_OUTSIDE && allocation->account != ACCOUNT_UNCACHED)) return;
    if (added) driver_memory_set_step(&reading->memory, allocation->id, reading->serial);
    if (added || allocation->step == reading->serial)
        change(reading, allocation->stack, allocation->device, allocation->size, added);
}

static void on_block(struct reading *reading, const struct block_record *record) {
    struct block block = block_from_record(record, &reading->process->catalog);
    add_block(&reading->blocks, &block, reading->reader.thread)->tag = reading->serial;
    change(reading, block.stack, block.device, block.size, true);
}

static void begin_span(struct reading *reading, uint64_t number, uint32_t serial) {
    free(reading->span.peak.sites.items);
    reading->span = (struct span){.number = number};
    reading->serial = serial;
    reading->now.sites.count = 0;
    reading->is_at_peak = false;
    memset(reading->held, 0, sizeof reading->held);
    live_blocks_clear(&reading->blocks);
}

static struct span end_span(struct reading *reading) {
    if (reading->is_at_peak) take_sites(&reading->span.peak, &reading->now);
    struct span span = reading->span;
    for (unsigned device = 0; device < TRACE_MAX_DEVICES; device++)
        if (reading->held[device] > span.kept.bytes) span.kept.bytes = reading->held[span.kept.device = device];
    take_sites(&span.kept, &reading->now);
    reading->span = (struct span){0};
    reading->serial = 0;
    return span;
}

struct spans read_spans(const struct process *process) {
    struct spans spans = {0};
    struct reading *reading = NEW(struct reading);
    reading->process = process;
    reading->blocks = (struct live_blocks){.on_change = on_block_change, .listener = reading};
    reading->memory =
        (struct driver_memory){.on_change = on_allocation, .listener = reading, .catalog = &process->catalog};
    reopen_trace(&reading->reader, process);
    uint32_t serial = 0;
    for (struct record record; reading->reader.position < process->records && trace_read(&reading->reader, &record);) {
        if (reading->reader.is_in_summary) reading->serial = 0;
        const char *note = record.type == RECORD_NOTE ? catalog_text(&process->catalog, record.note.text) : NULL;
        if (note && strcmp(note, "span begun") == 0)
            begin_span(reading, record.note.value, ++serial);
        else if (note && reading->serial && strcmp(note, "span ended") == 0)
            PUSH(spans.list, end_span(reading));
        else if (record.type == RECORD_BLOCK && reading->serial)
            on_block(reading, &record.block);
        else if (record.type == RECORD_BLOCK_FREE && reading->serial)
            free_block(&reading->blocks, record.block_free.address, reading->reader.thread);
        else
            driver_memory_apply(&reading->memory, &record, reading->reader.thread);
    }
    begin_span(reading, 0, 0);
    trace_reader_close(&reading->reader);
    driver_memory_free(&reading->memory);
    free(reading->now.sites.items);
    free(reading);
    return spans;
}

void free_spans(struct spans *spans) {
    FOR_EACH (span, spans->list) {
        free(span->peak.sites.items);
        free(span->kept.sites.items);
    }
    free(spans->list.items);
}
