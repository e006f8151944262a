/* Unsigned LEB128. */
#ifndef VRAMTRACE_TRACE_VARINT_H
#define VRAMTRACE_TRACE_VARINT_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { VARINT_MAX_BYTES = 10 };

static inline uint8_t *varint_put(uint8_t *at, uint64_t value) {
    for (; value >= 0x80; value >>= 7) *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

/* Returns NULL if the number is cut off by end, or too long. */
static inline const uint8_t *varint_get(const uint8_t *at, const uint8_t *end, uint64_t *value) {
    if (at < end && *at < 0x80) {
        *value = *at;
        return at + 1;
    }
    /* Up to eight bytes at once, with no branch on the length. */
    uint64_t word = 0;
    if (end - at >= 8) memcpy(&word, at, sizeof word);
    uint64_t stops = end - at >= 8 ? ~word & 0x8080808080808080 : 0;
    if (stops) {
        word &= (stops ^ (stops - 1)) & 0x7f7f7f7f7f7f7f7f;
        word = (word & 0x007f007f007f007f) | (word & 0x7f007f007f007f00) >> 1;
        word = (word & 0x00003fff00003fff) | (word & 0x3fff00003fff0000) >> 2;
        *value = (word & 0x0fffffff) | (word & 0x0fffffff00000000) >> 4;
        return at + __builtin_ctzll(stops) / 8 + 1;
    }
    uint64_t result = 0;
    for (unsigned shift = 0; at < end && shift < 64; shift += 7) {
        uint8_t byte = *at++;
        result |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            *value = result;
            return at;
        }
    }
    return NULL;
}

#endif
