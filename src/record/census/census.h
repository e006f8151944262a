/* Finds what keeps each tensor alive. Where that is cheap and safe, a thread of ours takes the GIL just long enough to
 * copy the process, and the copy is searched while the job goes on. A job that ends on a failure that has no names yet
 * is searched in place. */
#ifndef VRAMTRACE_RECORD_CENSUS_CENSUS_H
#define VRAMTRACE_RECORD_CENSUS_CENSUS_H

/* Returns at once. A newer request takes the place of one that is under way. */
void request_census(void);

/* Until the copy's search is over, which takes a few seconds of CPU time at most. */
void await_census(void);

#endif
