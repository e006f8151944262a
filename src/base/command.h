/* A process's command, with all but its harmless words masked. Each blocks while that process is stuck with its memory
 * locked. */
#ifndef VRAMTRACE_BASE_COMMAND_H
#define VRAMTRACE_BASE_COMMAND_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { LONGEST_INVOCATION = 32 << 10 };

/* Its words, joined by spaces. The folder is where SELF was started, and is not read for another process. */
void process_command(pid_t pid, const char *own_folder, char *text, size_t capacity);

/* All that it takes to start this process again, as a new string or NULL: the folder, the program and then each word.
 * Each is its length, a colon and its bytes. A full stop ends the list, unless that was too long. */
char *own_invocation(const char *folder);

/* False at the end, or at damage. */
bool take_invocation_item(const char **at, const char **item, size_t *length);

/* The words are a real command, each ended by a zero. Returns its part from the name of the program or script on, if
 * that matches the masked invocation, and otherwise NULL. */
const char *find_unmasked_tail(const char *invocation, const char *words, size_t size);

/* Where those unmasked words are kept for `fix`, outside the trace's folder. False if the user has no home. */
bool private_command_path(char path[PATH_MAX], uint64_t launch, const char *invocation);
bool is_private_commands_name(const char *name);

#endif
