/* Keeps the whole of a command that the trace holds only in part, where only its user can read it. */
#ifndef VRAMTRACE_RECORD_CORE_PRIVATE_COMMANDS_H
#define VRAMTRACE_RECORD_CORE_PRIVATE_COMMANDS_H

#include <stdint.h>

/* The invocation is as it is stored, and may be NULL. If this fails, `fix` asks for the command. */
void keep_private_command(uint64_t launch, const char *invocation);

#endif
