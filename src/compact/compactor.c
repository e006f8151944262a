#include "compact/compactor.h"

#include "base/size.h"
#include "base/system.h"
#include "compact/drain.h"
#include "compact/forecast.h"
#include "compact/store.h"
#include "compact/summarizer.h"
#include "trace/options.h"
#include "trace/unpacker.h"

#include <stdio.h>

enum {
    /* A replay continues a failing step from the whole ones before it, which must come after the summary. */
    STEPS_AFTER_A_SUMMARY = 4,
    MOST_BATCHES_FOR_STEPS = 4,
    /* Bounds the share of the work that goes into summaries, when very much is alive. */
    EVENT_BYTES_PER_SUMMARY_BYTE = 2,
    /* Events can only be dropped up to a summary, so about this many summaries are kept along the trace. */
    MILESTONES = 8,
    /* An attached trace's start-up should hold PyTorch's snapshot. */
    MOST_CHUNKS_FOR_A_BASELINE = 256,
    LOOK_EVERY_MS = 500,
};

/* Room for chunks that wait, for a new summary beside the old one, and for the appendix. */
#define MOST_HEADROOM (16 * MIB)

struct summary {
    struct slot_header header;
    struct bytes records;
    uint64_t events, steps;
    uint64_t margin_end; /* a report on anything up to this position needs an older summary; zero until known */
};

struct compactor {
    const char *path;
    struct store store;
    struct drain drain;
    struct summarizer *summarizer;
    struct summary pending; /* written once enough has followed it */
    uint64_t stored_definitions;
    uint64_t startup_events, startup_time;
    size_t summarized_bytes; /* of the batch */
    uint64_t looked_at, steps_at_look;
    ARRAY(struct milestone { uint64_t chunk, events; }) milestones; /* one for each summary in the file */
};

const struct trace_header *last_header(const struct compactor *compactor) { return &compactor->store.header; }

static uint64_t slot_budget(const struct store *store) {
    uint64_t limit = store->header.max_size;
    return (limit - MINIMUM(limit / 2, MOST_HEADROOM)) / TRACE_SLOT;
}

static uint64_t count_slots(const struct store *store, uint64_t from_chunk, uint64_t to_chunk) {
    uint64_t count = 0;
    FOR_EACH (pack, store->packs)
        if (pack->header.first >= from_chunk && pack->header.first < to_chunk) count += pack->slots.list.count;
    return count;
}

static void free_packs(struct store *store, enum slot_kind kind, uint64_t from_chunk, uint64_t to_chunk) {
    for (size_t i = store->packs.count; i--;) {
        struct stored_pack *pack = &store->packs.items[i];
        if (pack->header.kind == kind && pack->header.first >= from_chunk && pack->header.first < to_chunk)
            free_pack(store, pack);
    }
}

static bool store_definitions(struct compactor *compactor) {
    struct store *store = &compactor->store;
    uint64_t chunk = store->batch.header.end;
    if (compactor->pending.header.end <= compactor->stored_definitions) return true;
    compactor->stored_definitions = store->definitions.count;
    if (!store_pack(store, (struct slot_header){.kind = SLOT_DEFINITIONS, .first = chunk}, &store->definitions))
        return false;
    free_packs(store, SLOT_DEFINITIONS, 0, chunk);
    return true;
}

static bool store_summary(struct compactor *compactor) {
    struct store *store = &compactor->store;
    const struct summary *summary = &compactor->pending;
    if (!store_definitions(compactor) || !store_pack(store, summary->header, &summary->records)) return false;
    size_t count = compactor->milestones.count;
    uint64_t since = count > 1 ? compactor->milestones.items[count - 2].chunk + 1 : 1;
    if (count && count_slots(store, since, LAST(compactor->milestones).chunk) < slot_budget(store) / MILESTONES) {
        free_packs(store, SLOT_SUMMARY, LAST(compactor->milestones).chunk, summary->header.first);
        compactor->milestones.count--;
    }
    PUSH(compactor->milestones, (struct milestone){summary->header.first, summary->events});
    return true;
}

static bool has_enough_followed(const struct compactor *compactor) {
    const struct store *store = &compactor->store;
    const struct summary *pending = &compactor->pending;
    uint64_t chunks = store->batch.header.end - pending->header.first;
    bool has_steps = summarized_steps(compactor->summarizer) >= pending->steps + STEPS_AFTER_A_SUMMARY;
    return (has_steps || chunks >= MOST_BATCHES_FOR_STEPS * batch_chunks(store->header.max_size)) &&
           chunks * TRACE_SLOT >= EVENT_BYTES_PER_SUMMARY_BYTE * pending->records.count;
}

static bool is_summary_due(struct compactor *compactor) {
    struct summary *pending = &compactor->pending;
    if (!pending->records.count) return true;
    if (!pending->margin_end && has_enough_followed(compactor))
        pending->margin_end = summarized_process(compactor->summarizer)->records;
    return pending->margin_end &&
           !is_awaiting_a_report(compactor->summarizer, compactor->store.header.reported_up_to, pending->margin_end);
}

static bool renew_summary(struct compactor *compactor) {
    const struct store *store = &compactor->store;
    struct summary *pending = &compactor->pending;
    if (pending->records.count && !store_summary(compactor)) return false;
    const struct process *process = summarized_process(compactor->summarizer);
    pending->header = (struct slot_header){.kind = SLOT_SUMMARY,
                                           .first = store->batch.header.end,
                                           .end = store->definitions.count,
                                           .time = process->last_time,
                                           .thread = process->events};
    pending->events = process->events;
    pending->steps = summarized_steps(compactor->summarizer);
    pending->records.count = pending->margin_end = 0;
    write_summary(compactor->summarizer, &pending->records);
    return true;
}

static uint64_t time_of_summary(const struct store *store, uint64_t chunk) {
    FOR_EACH (pack, store->packs)
        if (pack->header.kind == SLOT_SUMMARY && pack->header.first == chunk) return pack->header.time;
    return 0;
}

static bool drop_oldest_events(struct compactor *compactor) {
    struct store *store = &compactor->store;
    size_t passed = 0;
    for (; passed < compactor->milestones.count && count_slots(store, 0, UINT64_MAX) > slot_budget(store); passed++) {
        const struct milestone *milestone = &compactor->milestones.items[passed];
        free_packs(store, SLOT_EVENTS, store->header.startup_end, milestone->chunk);
        free_packs(store, SLOT_SUMMARY, 0, milestone->chunk);
        store->header.dropped =
            (struct dropped_events){milestone->events - compactor->startup_events, compactor->startup_time,
                                    time_of_summary(store, milestone->chunk)};
    }
    if (!passed) return true;
    compactor->milestones.count -= passed - 1;
    memmove(compactor->milestones.items, compactor->milestones.items + passed - 1,
            compactor->milestones.count * sizeof(struct milestone));
    return STORE_HEADER(store, dropped);
}

static void summarize_startup(struct compactor *compactor, const struct bytes *records) {
    struct store *store = &compactor->store;
    compactor->summarizer = begin_summarizing(compactor->path, &store->header);
    summarize(compactor->summarizer, &(struct slot_header){.time = store->header.start_time}, records);
    compactor->startup_events = summarized_process(compactor->summarizer)->events;
    compactor->startup_time = summarized_process(compactor->summarizer)->last_time;
}

static bool keep_startup(struct compactor *compactor) {
    struct store *store = &compactor->store;
    store->header.startup_end = store->batch.header.end;
    if (!STORE_HEADER(store, startup_end)) return false;
    summarize_startup(compactor, &store->batch.records);
    return true;
}

/* The records are those of the passage, after any that wait for it: the first chunk, or a summary's definitions. */
static void reread_passage(struct compactor *compactor, const struct slot_header *header, struct bytes *records) {
    struct store *store = &compactor->store;
    if (header->kind == SLOT_DEFINITIONS) add_bytes(&store->definitions, records->items, records->count);
    if (header->kind == SLOT_CHUNK) records->count = sift_records(store, records->items, records->count);
    if (header->kind == SLOT_DEFINITIONS || header->kind == SLOT_CHUNK) return;
    if (!compactor->summarizer) {
        store->definitions.count = 0;
        summarize_startup(compactor, records);
    } else {
        if (header->kind == SLOT_EVENTS) sift_records(store, records->items, records->count);
        summarize(compactor->summarizer, header, records);
    }
    records->count = 0;
}

/* Learns what an earlier compactor knew, as a report would: from the start-up, the last summary and the events since.
 */
static bool reread_packs(struct compactor *compactor) {
    struct trace_contents contents;
    if (!open_contents(&contents, compactor->path, EXTENT_LATEST)) return false;
    struct unpacker *unpacker = new_unpacker(&contents);
    struct bytes records = {0};
    struct slot_header header = {0};
    struct unpacked run;
    while ((run = unpack(unpacker, NULL, 0)).at) {
        if (run.begins) header = *run.begins;
        if (header.kind == SLOT_CHUNK && header.first) break;
        add_bytes(&records, run.at, (size_t)(run.end - run.at));
        if (!run.is_partial) reread_passage(compactor, &header, &records);
    }
    free(records.items);
    free_unpacker(unpacker);
    close_contents(&contents);
    FOR_EACH (pack, compactor->store.packs) {
        if (pack->header.kind == SLOT_DEFINITIONS) RAISE(compactor->stored_definitions, pack->header.raw_size);
        if (pack->header.kind == SLOT_SUMMARY)
            PUSH(compactor->milestones, (struct milestone){pack->header.first, pack->header.thread});
    }
    return !run.problem && compactor->summarizer;
}

static void free_compactor(struct compactor *compactor) {
    if (compactor->summarizer) end_summarizing(compactor->summarizer);
    close_store(&compactor->store);
    free(compactor->pending.records.items);
    free(compactor->milestones.items);
    free(compactor);
}

struct compactor *begin_compacting(const char *path) {
    struct compactor *compactor = NEW(struct compactor);
    compactor->path = path;
    if (open_store(&compactor->store, path) && take_over_store(&compactor->store) &&
        (!compactor->store.header.startup_end || reread_packs(compactor))) {
        compactor->drain = begin_draining(compactor->store.fd, &compactor->store.header);
        return compactor;
    }
    free_compactor(compactor);
    return NULL;
}

static void look_ahead(struct compactor *compactor) {
    struct store *store = &compactor->store;
    uint64_t steps = summarized_steps(compactor->summarizer);
    char *notice = *store->header.notice
                       ? NULL
                       : forecast(summarized_playback(compactor->summarizer), steps - compactor->steps_at_look);
    compactor->steps_at_look = steps;
    compactor->looked_at = steady_clock_ms();
    if (!notice) return;
    snprintf(store->header.notice, sizeof store->header.notice, "%s", notice);
    (void)STORE_HEADER(store, notice);
    free(notice);
}

/* What the batch has gained since the last time. */
static void summarize_batch(struct compactor *compactor) {
    const struct batch *batch = &compactor->store.batch;
    const struct trace_reader *reader = &summarized_playback(compactor->summarizer)->reader;
    size_t done = compactor->summarized_bytes;
    struct slot_header context = batch->header;
    if (done) context.time = reader->time, context.thread = reader->thread;
    if (done == batch->records.count) return;
    summarize(compactor->summarizer, &context,
              &(struct bytes){batch->records.items + done, batch->records.count - done, 0});
    compactor->summarized_bytes = batch->records.count;
    look_ahead(compactor);
}

/* A slow job may fill its card before it fills a batch. */
static enum compacting await_more(struct compactor *compactor) {
    if (compactor->summarizer && compactor->store.batch.slots.list.count &&
        steady_clock_ms() >= compactor->looked_at + LOOK_EVERY_MS)
        summarize_batch(compactor);
    return COMPACTING_WAITS;
}

static bool keep_events(struct compactor *compactor) {
    summarize_batch(compactor);
    compactor->summarized_bytes = 0;
    return (!is_summary_due(compactor) || renew_summary(compactor)) && drop_oldest_events(compactor);
}

static bool is_batch_full(const struct compactor *compactor) {
    const struct store *store = &compactor->store;
    uint64_t count = store->batch.slots.list.count;
    if (compactor->summarizer) return count >= batch_chunks(store->header.max_size);
    return count >= startup_chunks(store->header.max_size) &&
           (!store->header.is_attached || store->has_baseline || count >= MOST_CHUNKS_FOR_A_BASELINE);
}

enum compacting compact_batch(struct compactor *compactor) {
    struct store *store = &compactor->store;
    if (!refresh_store(store)) return COMPACTING_FAILED;
    drain_if_idle(&compactor->drain);
    while (!is_batch_full(compactor))
        if (!gather_chunk(store, false)) return await_more(compactor);
    bool is_kept = store_batch(store) && (compactor->summarizer ? keep_events(compactor) : keep_startup(compactor));
    return is_kept && recycle_slots(store) ? COMPACTING_WORKED : COMPACTING_FAILED;
}

static void pack_the_rest(struct compactor *compactor) {
    struct store *store = &compactor->store;
    enum compacting result;
    while ((result = compact_batch(compactor)) == COMPACTING_WORKED) continue;
    if (result == COMPACTING_FAILED || !gather_chunk(store, true) || !store->is_drained || !store_batch(store)) return;
    store->header.chunk_count = store->batch.header.end;
    if (STORE_HEADER(store, chunk_count) && drop_oldest_events(compactor) && recycle_slots(store)) shorten_file(store);
}

void end_compacting(struct compactor *compactor, bool packs_the_rest) {
    end_draining(&compactor->drain);
    if (packs_the_rest) pack_the_rest(compactor);
    compactor->store.header.compactor = COMPACTOR_DONE;
    if (holds_trace(compactor->store.fd)) STORE_HEADER(&compactor->store, compactor);
    free_compactor(compactor);
}
