/* A job of many processes, read one at a time. Each leaves a glimpse, and only the few that matter are kept. */
#ifndef VRAMTRACE_RUN_CROWD_H
#define VRAMTRACE_RUN_CROWD_H

#include "run/run.h"

/* Takes a glimpse of the run's last process. Then drops all but the one at fault so far, the fullest and the watched.
 */
void thin_crowd(struct run *, const struct trace_file *, const char *watched);

bool is_glimpse_of(const struct glimpse *, const struct process *);
bool is_dropped(const struct run *, const struct glimpse *);
bool share_a_card(const struct glimpse *, const struct glimpse *);

/* Whether it was dropped, and shared a card with the subject. */
bool is_missing_neighbour(const struct run *, const struct glimpse *);

#endif
