/* One compressed chunk that the analyser adds to a finished trace, once. */
#ifndef VRAMTRACE_TRACE_APPENDIX_H
#define VRAMTRACE_TRACE_APPENDIX_H

#include "base/memory.h"
#include "trace/format.h"

struct appendix {
    uint64_t last_string; /* the ids go on from the trace's */
    ARRAY(uint8_t) bytes;
};

uint64_t appendix_string(struct appendix *, const char *text);
void appendix_add(struct appendix *, enum record_type, const void *fields, size_t size);

#define APPENDIX_ADD(appendix, type, name, ...) \
    appendix_add(appendix, type, &(struct name##_record){__VA_ARGS__}, sizeof(struct name##_record))

/* Frees the appendix. If the trace cannot be written it is left as it was. */
void appendix_write(struct appendix *, const char *path, uint64_t time);

#endif
