/* Memory for the analyser, which gives up when there is none. Never for the recorder. */
#ifndef VRAMTRACE_BASE_MEMORY_H
#define VRAMTRACE_BASE_MEMORY_H

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

void *allocate(size_t count, size_t size) __attribute__((returns_nonnull, malloc)); /* zeroed */
void *reallocate(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
char *format_text(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
char *format_text_list(const char *format, va_list) __attribute__((format(printf, 1, 0), returns_nonnull));

#define NEW(type) ((type *)allocate(1, sizeof(type)))

/* A typed growing array. utarray hides its element type, which costs a cast at every use. */
#define ARRAY(...)              \
    struct {                    \
        __VA_ARGS__ *items;     \
        size_t count, capacity; \
    }

#define PUSH(array, ...)                                                                                       \
    do {                                                                                                       \
        if (!(array).items || (array).count == (array).capacity)                                               \
            (array).items =                                                                                    \
                reallocate((array).items, (array).capacity = (array).capacity * 2 + 4, sizeof *(array).items); \
        (array).items[(array).count] = (__VA_ARGS__);                                                          \
        (array).count++;                                                                                       \
    } while (0)

#define LAST(array) ((array).items[(array).count - 1])

#define FOR_EACH(item, array) \
    for (__typeof__(*(array).items) *item = (array).items; item && item < (array).items + (array).count; item++)

#define SORT(array, compare) \
    ((array).count ? qsort((array).items, (array).count, sizeof *(array).items, compare) : (void)0)

/* For qsort: negative, zero or positive as a is below, equal to or above b. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define MINIMUM(a, b) ((a) < (b) ? (a) : (b))
#define MAXIMUM(a, b) ((a) > (b) ? (a) : (b))
#define RAISE(peak, value) ((peak) = MAXIMUM(peak, value))

/* a - b, or zero if that would be negative. */
static inline uint64_t excess(uint64_t a, uint64_t b) { return a > b ? a - b : 0; }

/* Frees a uthash table whose entries own nothing else. */
#define HASH_FREE_ALL(table)                       \
    do {                                           \
        __typeof__(table) entry_ = (table), next_; \
        HASH_CLEAR(hh, table);                     \
        for (; entry_; entry_ = next_) {           \
            next_ = entry_->hh.next;               \
            free(entry_);                          \
        }                                          \
    } while (0)

#endif
