/* Where there can be no layer: denies the changes to files that Landlock lets through. Those are to modes, owners,
 * times and attributes, and to what others have in /dev/shm and /proc. */
#ifndef VRAMTRACE_TRIAL_WRITES_H
#define VRAMTRACE_TRIAL_WRITES_H

#include "launch/filter.h"
#include "trial/guard.h"

void add_write_rules(struct filter *);

/* An errno, or zero to allow it, as for a question that is about something else. */
int judge_write(const struct question *, const struct guard *);

#endif
