/* A finished trace's symbols and lines of source, added so that it can be read on any machine. */
#ifndef VRAMTRACE_TRACE_APPENDIX_H
#define VRAMTRACE_TRACE_APPENDIX_H

#include "trace/packs.h"

struct appendix {
    struct bytes bytes;
    uint64_t last_string; /* starts as the trace's own */
};

uint64_t appendix_string(struct appendix *, const char *text);

#define APPENDIX_ADD(appendix, ...) ADD_ROW(&(appendix)->bytes, __VA_ARGS__)

/* Frees it. A trace that has one already, or cannot be written, is left as it is. */
void appendix_write(struct appendix *, const char *path, uint64_t time);

#endif
