#include "trace/packs.h"

#include "trace/row.h"
#include "trace/slots.h"

#include <zstd.h>

/* Shorter ones are mostly chance, and cost more than they save. */
enum { SHORTEST_MATCH = 7 };
enum { LEVEL = 2, WINDOW_LOG = 22 };

uint8_t *make_room_in(struct bytes *bytes, size_t size) {
    if (!bytes->items || bytes->count + size > bytes->capacity)
        bytes->items = reallocate(bytes->items, bytes->capacity = 2 * (bytes->count + size), 1);
    return bytes->items + bytes->count;
}

void add_bytes(struct bytes *bytes, const void *more, size_t size) {
    if (size) memcpy(make_room_in(bytes, size), more, size);
    bytes->count += size;
}

void add_row(struct bytes *bytes, enum record_type type, const void *fields, size_t size) {
    uint8_t *record = make_room_in(bytes, MAX_ROW);
    *record = (uint8_t)type;
    bytes->count += (size_t)(put_row(record, fields, size) - record);
}

void add_text(struct bytes *bytes, const char *text, size_t length) {
    struct string_record rest = {text, length};
    for (enum record_type type = RECORD_PART; type == RECORD_PART;) {
        uint8_t *record = make_room_in(bytes, MAX_TEXT_RECORD);
        bytes->count += (size_t)(put_text(record, &type, &rest) - record);
        *record = (uint8_t)type;
    }
}

bool write_part(int fd, uint64_t slot, const struct slot_header *header, const uint8_t *bytes) {
    return write_fully(fd, bytes, header->size, slot_start(slot) + (off_t)sizeof *header) &&
           write_fully(fd, header, sizeof *header, slot_start(slot));
}

/* The fastest strategy, with a window that reaches the step before in a large model. */
static bool compress(struct bytes *packed, const struct bytes *raw) {
    ZSTD_CCtx *context = ZSTD_createCCtx();
    if (!context) return false;
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, LEVEL);
    ZSTD_CCtx_setParameter(context, ZSTD_c_windowLog, WINDOW_LOG);
    ZSTD_CCtx_setParameter(context, ZSTD_c_minMatch, SHORTEST_MATCH);
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    size_t bound = ZSTD_compressBound(raw->count);
    packed->count = ZSTD_compress2(context, make_room_in(packed, bound), bound, raw->items, raw->count);
    ZSTD_freeCCtx(context);
    return !ZSTD_isError(packed->count);
}

bool write_pack(int fd, struct slot_header header, const struct bytes *raw, struct slot_list *spare,
                struct slot_list *written) {
    struct bytes packed = {0};
    bool is_written = raw->count <= UINT32_MAX && compress(&packed, raw);
    header.magic = TRACE_SLOT_MAGIC;
    header.raw_size = (uint32_t)raw->count;
    header.parts = (uint32_t)((packed.count + SLOT_ROOM - 1) / SLOT_ROOM);
    RAISE(header.parts, (uint32_t)((raw->count + TRACE_MAX_UNPACKED - 1) / TRACE_MAX_UNPACKED)); /* empty ones */
    for (header.part = 0; is_written && header.part < header.parts; header.part++) {
        size_t done = MINIMUM((size_t)header.part * SLOT_ROOM, packed.count);
        header.size = (uint32_t)MINIMUM(packed.count - done, SLOT_ROOM);
        uint64_t slot = spare->list.count ? spare->list.items[--spare->list.count] : 0;
        is_written = (slot || append_slot(fd, &slot)) && write_part(fd, slot, &header, packed.items + done);
        if (is_written) PUSH(written->list, slot);
    }
    free(packed.items);
    return is_written;
}
