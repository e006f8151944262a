/* The part of Python's pickle format that PyTorch's viewer reads: plain data, and nothing that runs code. */
#ifndef VRAMTRACE_RENDER_EXPORT_PICKLE_H
#define VRAMTRACE_RENDER_EXPORT_PICKLE_H

#include "base/hash.h"

#include <stdbool.h>
#include <stdio.h>

struct pickle {
    FILE *file;
    struct pickled_text *texts;
    uint32_t remembered;
};

struct pickle pickle_begin(FILE *);
void pickle_end(struct pickle *);

/* Each distinct text is stored once. Bytes that are not UTF-8 become U+FFFD. */
void pickle_text(struct pickle *, const char *);
void pickle_number(struct pickle *, uint64_t);
void pickle_boolean(struct pickle *, bool);

void pickle_begin_list(struct pickle *);
void pickle_end_list(struct pickle *);

/* Keys and values take turns in between. */
void pickle_begin_dict(struct pickle *);
void pickle_end_dict(struct pickle *);

/* Returns a number, never zero, by which the value just written can be used again. */
uint32_t pickle_remember(struct pickle *);
void pickle_recall(struct pickle *, uint32_t);

#endif
