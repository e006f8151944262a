/* Lengths of time as people read them. */
#ifndef VRAMTRACE_BASE_DURATION_H
#define VRAMTRACE_BASE_DURATION_H

struct duration_text {
    char text[32];
};

/* "under 1 s", "90 s", "14 min", "3 days". */
struct duration_text format_duration(double milliseconds);

#endif
