/* Notices a job or a thread ending, at the last moment when its variables are still there. */
#ifndef VRAMTRACE_RECORD_CENSUS_ENDINGS_H
#define VRAMTRACE_RECORD_CENSUS_ENDINGS_H

#include "record/census/search.h"

/* It is called with the GIL and no error set. The exception may be NULL. */
typedef void ending_listener(enum occasion, void *exception);

/* Needs no GIL, and calls the loader. Only the first call counts. */
void watch_endings(const struct python_api *, ending_listener *);

/* With the GIL, after that: adds the endings that shut Python down, such as an uncaught exception. */
void watch_shutdown(void);

#endif
