#include "compact/store.h"

#include "trace/pieces.h"
#include "trace/varint.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

bool open_store(struct store *store, const char *path) {
    *store = (struct store){.fd = open(path, O_RDWR | O_CLOEXEC)};
    return store->fd >= 0 && refresh_store(store);
}

void close_store(struct store *store) {
    FOR_EACH (pack, store->packs) free(pack->slots.list.items);
    free(store->packs.items);
    free(store->batch.records.items);
    free(store->batch.slots.list.items);
    free(store->definitions.items);
    free(store->spare.list.items);
    free(store->freed.list.items);
    if (store->fd >= 0) close(store->fd);
}

bool refresh_store(struct store *store) {
    struct stat status;
    return fstat(store->fd, &status) == 0 && status.st_nlink && holds_trace(store->fd) &&
           pread(store->fd, &store->header, sizeof store->header, 0) == sizeof store->header;
}

static void adopt_pack(struct store *store, const struct piece *piece, bool *is_taken) {
    PUSH(store->packs, (struct stored_pack){.header = piece->header});
    for (uint32_t i = 0; i < piece->count; i++) {
        PUSH(LAST(store->packs).slots.list, piece->parts[i].slot);
        is_taken[piece->parts[i].slot] = true;
    }
}

bool take_over_store(struct store *store) {
    struct pieces pieces;
    bool is_listed = list_pieces(&pieces, store->fd, &store->header);
    uint64_t slots = (uint64_t)pieces.file_size / TRACE_SLOT, *unpacked = &store->batch.header.end;
    bool *is_taken = allocate(slots + 1, sizeof *is_taken);
    /* Until the end of the start-up has been noted, no chunk has been freed. */
    FOR_EACH (piece, pieces.list) {
        if (piece->header.kind == SLOT_CHUNK || !store->header.startup_end) continue;
        adopt_pack(store, piece, is_taken);
        if (piece->header.kind == SLOT_EVENTS) RAISE(*unpacked, piece->header.end);
    }
    struct slot_header header;
    for (uint64_t slot = 1; is_listed && slot < slots; slot++) {
        /* A slot with no header may be the one that the recorder fills next. */
        if (is_taken[slot] || !read_slot_header(store->fd, slot_start(slot), &header)) continue;
        if (header.kind != SLOT_CHUNK || header.first < *unpacked)
            PUSH(store->freed.list, slot);
        else if (header.first == *unpacked)
            store->next_slot = slot;
    }
    FOR_EACH (pack, store->packs) RAISE(store->most_slots_taken, pack->slots.list.count);
    free(is_taken);
    free_pieces(&pieces);
    return is_listed && (!store->freed.list.count || recycle_slots(store));
}

size_t sift_records(struct store *store, const uint8_t *start, size_t size) {
    const uint8_t *record = start, *end = start + size;
    while (record < end && *record != RECORD_NONE) {
        if (*record >= RECORD_QUICK_BLOCK && end - record > UINT8_MAX) { /* the usual case, in few steps */
            record += 2 + record[1];
            continue;
        }
        uint64_t length;
        const uint8_t *body = varint_get(record + 1, end, &length);
        if (!body || length > (uint64_t)(end - body)) break;
        if (outlives_compaction(*record, length ? *body : 0) && store->header.startup_end)
            add_bytes(&store->definitions, record, (size_t)(body + length - record));
        store->has_baseline |= *record == RECORD_BASELINE_END;
        record = body + length;
    }
    return (size_t)(record - start);
}

bool gather_chunk(struct store *store, bool is_final) {
    struct batch *batch = &store->batch;
    off_t offset = store->next_slot ? slot_start(store->next_slot) : store->header.size;
    struct slot_header chunk;
    if (store->is_drained || !read_slot_header(store->fd, offset, &chunk) || (!chunk.next && !is_final)) return false;
    if (chunk.kind != SLOT_CHUNK || chunk.first != batch->header.end) return false;
    if (chunk.first == 1 || !batch->slots.list.count) {
        batch->records.count = batch->unpacked = chunk.first == 1 ? batch->records.count : 0;
        batch->header = (struct slot_header){
            .kind = SLOT_EVENTS, .first = chunk.first, .end = chunk.first, .time = chunk.time, .thread = chunk.thread};
    }
    uint8_t *records = make_room_in(&batch->records, SLOT_ROOM);
    ssize_t room = SLOT_ROOM - offset % TRACE_SLOT;
    if (pread(store->fd, records, (size_t)room, offset + (off_t)sizeof chunk) != room) return false;
    batch->records.count += sift_records(store, records, (size_t)room);
    batch->header.end++;
    PUSH(batch->slots.list, store->next_slot);
    store->next_slot = chunk.next;
    store->is_drained = !chunk.next;
    return true;
}

bool store_pack(struct store *store, struct slot_header header, const struct bytes *records) {
    PUSH(store->packs, (struct stored_pack){.header = header});
    bool is_written = write_pack(store->fd, header, records, &store->spare, &LAST(store->packs).slots);
    store->slots_taken += LAST(store->packs).slots.list.count;
    return is_written;
}

static void free_slots(struct store *store, struct slot_list *slots) {
    FOR_EACH (slot, slots->list)
        if (*slot) PUSH(store->freed.list, *slot);
    slots->list.count = 0;
}

bool store_batch(struct store *store) {
    struct batch *batch = &store->batch;
    struct bytes packed = {batch->records.items + batch->unpacked, batch->records.count - batch->unpacked, 0};
    if (!store_pack(store, batch->header, &packed)) return false;
    free_slots(store, &batch->slots);
    return true;
}

void free_pack(struct store *store, struct stored_pack *pack) {
    free_slots(store, &pack->slots);
    free(pack->slots.list.items);
    memmove(pack, pack + 1, (size_t)(&LAST(store->packs) - pack) * sizeof *pack);
    store->packs.count--;
}

static bool hand_to_recorder(struct store *store, uint64_t slot) {
    off_t link = store->last_free ? slot_start(store->last_free) + (off_t)offsetof(struct slot_header, next)
                                  : (off_t)offsetof(struct trace_header, first_free);
    store->last_free = slot;
    return write_fully(store->fd, empty_slot, SLOT_ROOM, slot_start(slot) + (off_t)sizeof(struct slot_header)) &&
           write_fully(store->fd, &slot, sizeof slot, link);
}

bool recycle_slots(struct store *store) {
    static const struct slot_header free_slot = {.magic = TRACE_SLOT_MAGIC, .kind = SLOT_FREE};
    RAISE(store->most_slots_taken, store->slots_taken);
    store->slots_taken = 0;
    store->header.rearrangements++;
    bool is_done = STORE_HEADER(store, rearrangements);
    FOR_EACH (slot, store->freed.list) {
        is_done = is_done && write_fully(store->fd, &free_slot, sizeof free_slot, slot_start(*slot));
        if (store->spare.list.count < store->most_slots_taken)
            PUSH(store->spare.list, *slot);
        else if (!store->is_drained)
            is_done = is_done && hand_to_recorder(store, *slot);
    }
    store->freed.list.count = 0;
    return is_done;
}

static bool move_part(const struct store *store, const struct part *part, uint64_t to) {
    static uint8_t bytes[SLOT_ROOM];
    struct slot_header header = part->header;
    if (header.kind == SLOT_CHUNK || header.size > SLOT_ROOM) header.size = SLOT_ROOM;
    return pread(store->fd, bytes, header.size, slot_start(part->slot) + (off_t)sizeof header) == header.size &&
           write_part(store->fd, to, &header, bytes);
}

void shorten_file(struct store *store) {
    struct pieces pieces;
    flock(store->fd, LOCK_EX); /* a report may be adding an appendix */
    if (list_pieces(&pieces, store->fd, &store->header)) {
        uint64_t end = (uint64_t)pieces.file_size / TRACE_SLOT + 1;
        const struct part **in_slot = allocate(end, sizeof(void *));
        FOR_EACH (part, pieces.parts) in_slot[part->slot] = part;
        for (uint64_t gap = 1; gap < end;) {
            if (in_slot[gap])
                gap++;
            else if (!in_slot[end - 1])
                end--;
            else if (move_part(store, in_slot[end - 1], gap))
                in_slot[gap] = in_slot[--end];
            else
                break;
        }
        if (recycle_slots(store)) (void)!ftruncate(store->fd, slot_start(end));
        free(in_slot);
    }
    free_pieces(&pieces);
    flock(store->fd, LOCK_UN);
}
