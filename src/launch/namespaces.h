#ifndef VRAMTRACE_LAUNCH_NAMESPACES_H
#define VRAMTRACE_LAUNCH_NAMESPACES_H

#include <stdbool.h>

/* As unshare, for a process without the privilege: in a user namespace where it is itself, and nobody else exists. */
bool unshare_as_user(int kinds);

#endif
