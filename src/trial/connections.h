/* Where there can be no network namespace: lets the processes of a job on trial reach each other, and nothing else. */
#ifndef VRAMTRACE_TRIAL_CONNECTIONS_H
#define VRAMTRACE_TRIAL_CONNECTIONS_H

#include "launch/filter.h"

void add_connection_rules(struct filter *);

/* An errno, or zero to allow it, as for a question that is about something else. */
int judge_connection(const struct question *, const char *scratch);

#endif
