#ifndef VRAMTRACE_LAUNCH_PROCESS_TREE_H
#define VRAMTRACE_LAUNCH_PROCESS_TREE_H

#include "base/memory.h"

#include <stdbool.h>
#include <sys/types.h>

struct process_list {
    ARRAY(pid_t) pids; /* the caller frees the items */
};

/* Every process that /proc shows. Empty if that cannot be read. */
struct process_list list_processes(void);

/* The process and its descendants, ancestors first, without this program. */
struct process_list list_process_tree(pid_t root);

/* The inode is as the tables in /proc/net give it. */
bool tree_holds_socket(const struct process_list *, const char *inode);

/* The processor time that they and their ended children have used, in ticks of the clock. */
uint64_t tree_ticks(pid_t root);

/* How many processes, other than our own helpers, have inherited this variable from us. */
size_t count_heirs(const char *variable);
size_t signal_heirs(const char *variable, int signal);
bool is_heir(pid_t, const char *variable);

/* For an attempt that cannot be undone. Returns the errno that it gave, or zero. */
int try_in_child(int (*attempt)(const void *), const void *argument);

#endif
