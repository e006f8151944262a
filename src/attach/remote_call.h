#ifndef VRAMTRACE_ATTACH_REMOTE_CALL_H
#define VRAMTRACE_ATTACH_REMOTE_CALL_H

#include "attach/target.h"

/* Has one of the target's threads call function(text, number) and then go on by itself, as after a signal handler.
 * It does not wait for the call. Returns why it could not, or NULL. */
char *start_remote_call(struct target *, uint64_t function, const char *text, uint64_t number);

#endif
