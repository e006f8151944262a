/* Records gathered in memory, to be written as a pack. */
#ifndef VRAMTRACE_TRACE_PACKS_H
#define VRAMTRACE_TRACE_PACKS_H

#include "base/memory.h"
#include "trace/format.h"

struct bytes {
    uint8_t *items;
    size_t count, capacity;
};

/* Where that many more bytes may be put. The count is the caller's to raise. */
uint8_t *make_room_in(struct bytes *, size_t size);
void add_bytes(struct bytes *, const void *, size_t size);

void add_row(struct bytes *, enum record_type, const void *fields, size_t size);
void add_text(struct bytes *, const char *text, size_t length);

#define ADD_ROW(bytes, type, name, ...) \
    add_row(bytes, type, &(struct name##_record){__VA_ARGS__}, sizeof(struct name##_record))

struct slot_list {
    ARRAY(uint64_t) list;
};

/* Takes spare slots first, and adds those that it used to written. The header needs its kind, span and context. */
bool write_pack(int fd, struct slot_header, const struct bytes *, struct slot_list *spare, struct slot_list *written);

/* The header goes last, so that a part counts only once it is all there. */
bool write_part(int fd, uint64_t slot, const struct slot_header *, const uint8_t *bytes);

#endif
