/* The recorder's choices, as `vramtrace run` and the VRAMTRACE_* variables both spell them. */
#ifndef VRAMTRACE_TRACE_OPTIONS_H
#define VRAMTRACE_TRACE_OPTIONS_H

/* Set by `vramtrace run`, which then prints the last report itself. */
#define SUPERVISED_VARIABLE "VRAMTRACE_SUPERVISED"

/* What is recorded with each of PyTorch's blocks. Calls to CUDA are rare, and always get both stacks. */
enum stack_mode { STACKS_AUTO, STACKS_ALL, STACKS_PYTHON, STACKS_NONE };

extern const char *const stack_mode_names[];
extern const char *const write_mode_names[];

/* The position of text, in any letter case, among names that end with NULL; or -1. */
int find_choice(const char *const *names, const char *text);

#endif
