/* Nearly every record is a block or its free. Where their fields fit, they have a fixed layout, which takes a few
 * instructions to write and to read. */
#ifndef VRAMTRACE_TRACE_QUICK_H
#define VRAMTRACE_TRACE_QUICK_H

#include "trace/format.h"

enum { QUICK_SIZE_UNIT = 512 };

struct __attribute__((packed, may_alias)) quick_free {
    uint8_t type, length;
    uint8_t device, flags;
    uint32_t size; /* in units */
    uint64_t address;
};

struct __attribute__((packed, may_alias)) quick_block {
    struct quick_free head;
    uint32_t stack, slack;
    uint16_t instance;
};

/* A block with its shape. */
struct __attribute__((packed, may_alias)) quick_tensor {
    struct quick_block block;
    uint32_t shape;
};

static inline bool is_quick_free(const struct block_free_record *record) {
    return !(record->size % QUICK_SIZE_UNIT | record->size / QUICK_SIZE_UNIT >> 32 | record->device >> 8);
}

static inline bool is_quick_block(const struct block_record *block) {
    return is_quick_free(&(struct block_free_record){block->address, block->size, block->device}) &&
           !((block->stack | block->slack | block->shape) >> 32 | block->instance >> 16 | block->flags >> 8 |
             block->stream | block->step | block->thread);
}

/* A record of up to four words, padded with zeros. The first begins with its type and length. */
struct short_record {
    uint64_t words[4];
};

static inline uint64_t first_word(enum record_type type, size_t size, uint64_t rest) {
    return type | (size - 2) << 8 | rest << 16;
}

static inline size_t size_of_short(struct short_record record) { return 2 + (uint8_t)(record.words[0] >> 8); }

/* A row with one field below 2^28, always spelled in four bytes. */
static inline struct short_record short_row(enum record_type type, uint32_t field) {
    uint64_t spread = (field & 0x7f) | (field << 1 & 0x7f00) | (field << 2 & 0x7f0000) | (field << 3 & 0x7f000000);
    return (struct short_record){{first_word(type, 6, spread | 0x808080)}};
}

static inline struct short_record quick_free(const struct block_free_record *freed) {
    uint64_t rest = freed->device | freed->size / QUICK_SIZE_UNIT << 16;
    return (struct short_record){{first_word(RECORD_QUICK_FREE, sizeof(struct quick_free), rest), freed->address}};
}

static inline struct short_record quick_block(const struct block_record *block) {
    uint64_t rest = block->device | block->flags << 8 | block->size / QUICK_SIZE_UNIT << 16;
    return (struct short_record){{block->shape ? first_word(RECORD_QUICK_TENSOR, sizeof(struct quick_tensor), rest)
                                               : first_word(RECORD_QUICK_BLOCK, sizeof(struct quick_block), rest),
                                  block->address, block->stack | block->slack << 32,
                                  block->instance | block->shape << 16}};
}

/* Writes all but the type, and zeros up to the size of the struct. Returns the record's end. */
static inline uint8_t *put_short(uint8_t *at, struct short_record record) {
    struct __attribute__((packed, may_alias)) unaligned {
        uint64_t first, second, third, fourth;
    } *to = (struct unaligned *)at;
    to->first = record.words[0] & ~(uint64_t)UINT8_MAX;
    to->second = record.words[1];
    to->third = record.words[2];
    to->fourth = record.words[3];
    return at + size_of_short(record);
}

static inline struct block_free_record get_quick_free(const uint8_t *at) {
    const struct quick_free *quick = (const struct quick_free *)at;
    return (struct block_free_record){quick->address, (uint64_t)quick->size * QUICK_SIZE_UNIT, quick->device};
}

static inline struct block_record get_quick_block(const uint8_t *at) {
    const struct quick_block *quick = (const struct quick_block *)at;
    struct block_free_record head = get_quick_free(at);
    return (struct block_record){head.address,    head.size,         quick->stack,         quick->slack,
                                 quick->instance, quick->head.flags, .device = head.device};
}

#endif
