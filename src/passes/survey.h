/* The first reading of a trace: its definitions, peaks and incidents. */
#ifndef VRAMTRACE_PASSES_SURVEY_H
#define VRAMTRACE_PASSES_SURVEY_H

#include "passes/process.h"

struct survey {
    struct process *process;
    struct trace_reader reader;
    struct driver_memory memory;
    uint64_t block_bytes[TRACE_MAX_DEVICES];
    struct {
        uint64_t size, stack;
    } last_block;
    bool is_card_full; /* the one that was last looked at, as one is before each failure */
};

/* Makes the process. The survey must not move afterwards, and its reader is the caller's to set going. */
void begin_survey(struct survey *, const char *path, const struct trace_header *);

/* As far as the reader goes. */
void survey_records(struct survey *);
void end_survey(struct survey *);

/* NULL if the index is out of range. */
struct device *use_device(struct process *, uint64_t index);

#endif
