/* Binary search in an ARRAY that is sorted by its items' address. */
#ifndef VRAMTRACE_BASE_SEARCH_H
#define VRAMTRACE_BASE_SEARCH_H

#include <stddef.h>
#include <stdint.h>

static inline size_t count_keys_below(const void *items, size_t count, size_t item_size, size_t key_offset,
                                      uint64_t key) {
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (*(const uint64_t *)((const char *)items + middle * item_size + key_offset) < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* How many items lie below the address, which is also the position of the first that does not. */
#define COUNT_BELOW(array, wanted)                                        \
    count_keys_below((array).items, (array).count, sizeof *(array).items, \
                     offsetof(__typeof__(*(array).items), address), wanted)

/* The same, counting those at the address too. */
#define COUNT_UP_TO(array, wanted) ((wanted) == UINT64_MAX ? (array).count : COUNT_BELOW(array, (wanted) + 1))

#endif
