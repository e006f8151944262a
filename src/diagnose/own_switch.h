/* Finds the switches with which a job turns a remedy on by itself. */
#ifndef VRAMTRACE_DIAGNOSE_OWN_SWITCH_H
#define VRAMTRACE_DIAGNOSE_OWN_SWITCH_H

#include "diagnose/changes.h"

enum { MOST_OWN_SWITCHES = 3 };

struct own_switches {
    struct action list[MOST_OWN_SWITCHES + 1]; /* up to one with no setting; the one that wins comes first */
};

/* A job that already recomputes may still have a switch that makes it recompute more. */
struct own_switches find_checkpoint_switches(const struct plan *, bool is_recomputing);

/* For a change with one of those actions. */
labeller label_own_switch;

/* Turns on the first switch that is off and whose key matches. It has no setting if there is none. */
struct action find_own_switch(const struct plan *, const char *pattern);

#endif
