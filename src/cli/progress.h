#ifndef VRAMTRACE_CLI_PROGRESS_H
#define VRAMTRACE_CLI_PROGRESS_H

/* From now on, if stderr is a terminal, reading that takes long shows how far it is. */
void show_progress(void);

#endif
