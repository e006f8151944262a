/* Finds the switch with which a job turns its own checkpointing on. */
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

#endif
