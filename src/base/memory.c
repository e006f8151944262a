#include "base/memory.h"

#include <stdio.h>

static void *or_give_up(void *memory) {
    if (memory) return memory;
    fputs("vramtrace: out of host memory\n", stderr);
    exit(1);
}

void *allocate(size_t count, size_t size) { return or_give_up(calloc(count ? count : 1, size)); }

void *reallocate(void *old, size_t count, size_t size) {
    return or_give_up(reallocarray(old, count ? count : 1, size));
}

char *format_text_list(const char *format, va_list arguments) {
    char *text;
    return or_give_up(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *format_text(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = format_text_list(format, arguments);
    va_end(arguments);
    return text;
}
