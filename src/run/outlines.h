/* A job of many processes, read one at a time. Each leaves an outline, and only the few that matter are kept. */
#ifndef VRAMTRACE_RUN_OUTLINES_H
#define VRAMTRACE_RUN_OUTLINES_H

#include "run/run.h"

/* Outlines the run's last process. Then drops all but the one at fault so far, the fullest and the watched.
 */
void outline_last_process(struct run *, const struct trace_file *, const char *watched);

bool is_outline_of(const struct process_outline *, const struct process *);
bool is_dropped(const struct run *, const struct process_outline *);
bool share_a_card(const struct process_outline *, const struct process_outline *);

/* Whether it was dropped, and shared a card with the subject. */
bool is_missing_neighbour(const struct run *, const struct process_outline *);

#endif
