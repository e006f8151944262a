/* How one record is laid out. */
#ifndef VRAMTRACE_TRACE_ROW_H
#define VRAMTRACE_TRACE_ROW_H

#include "trace/format.h"
#include "trace/quick.h"
#include "trace/varint.h"

#include <string.h>

enum { MAX_ROW = 2 + TRACE_MAX_FIELDS * VARINT_MAX_BYTES };

_Static_assert(MAX_ROW - 2 < 0x80, "a row's length takes one byte");

/* Writes all but the type, and returns the record's end. */
static inline uint8_t *put_row(uint8_t *record, const void *fields, size_t size) {
    const uint64_t *field = fields;
    size_t count = size / sizeof *field;
    while (count && !field[count - 1]) count--;
    uint8_t *end = record + 2;
    for (size_t i = 0; i < count; i++) end = varint_put(end, field[i]);
    record[1] = (uint8_t)(end - record - 2);
    return end;
}

enum { MAX_TEXT_RECORD = 1 + VARINT_MAX_BYTES + TRACE_MAX_TEXT };

/* Writes all but the type of a string's next record, and takes that much off the string. */
static inline uint8_t *put_text(uint8_t *record, enum record_type *type, struct string_record *rest) {
    size_t length = rest->length < TRACE_MAX_TEXT ? rest->length : TRACE_MAX_TEXT;
    uint8_t *end = mempcpy(varint_put(record + 1, length), rest->text, length);
    *rest = (struct string_record){rest->text + length, rest->length - length};
    *type = rest->length ? RECORD_PART : RECORD_STRING;
    return end;
}

/* A row in the shortest layout, which may change the type. */
static inline uint8_t *put_record(uint8_t *record, enum record_type *type, const void *fields, size_t size) {
    struct short_record quick;
    if (*type == RECORD_BLOCK && size == sizeof(struct block_record) && is_quick_block(fields))
        quick = quick_block(fields);
    else if (*type == RECORD_BLOCK_FREE && size == sizeof(struct block_free_record) && is_quick_free(fields))
        quick = quick_free(fields);
    else
        return put_row(record, fields, size);
    *type = (uint8_t)quick.words[0];
    return put_short(record, quick);
}

#endif
