/* Byte counts as people type and read them. All units are binary. */
#ifndef VRAMTRACE_BASE_SIZE_H
#define VRAMTRACE_BASE_SIZE_H

#include <stdbool.h>
#include <stdint.h>

#define KIB ((uint64_t)1 << 10)
#define MIB ((uint64_t)1 << 20)
#define GIB ((uint64_t)1 << 30)

/* Accepts "24G", "24g", "24 GB", "24GiB", "1.5G" and plain bytes. */
bool parse_size(const char *text, uint64_t *bytes);

struct size_text {
    char text[16];
};

/* Three significant digits: "512 B", "32.0 MiB", "6.63 GiB". */
struct size_text format_size(uint64_t bytes);

/* For use as a printf argument: the text lasts until the end of the full expression. */
#define SIZE(bytes) (format_size(bytes).text)

struct count_text {
    char text[28];
};

/* "9,000", whatever the locale. */
struct count_text format_count(uint64_t count);
#define GROUPED(count) (format_count(count).text)

#endif
