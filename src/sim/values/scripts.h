/* Runs the simulator's Python files in a job that has imported PyTorch. */
#ifndef VRAMTRACE_SIM_VALUES_SCRIPTS_H
#define VRAMTRACE_SIM_VALUES_SCRIPTS_H

/* They run once, at the main thread's next chance. NULL where the stand-ins for the libraries are not loaded. */
void vramtrace_sim_start_scripts(void) __attribute__((weak, visibility("default")));

/* For a thread that cannot wait for the main one, which may be waiting for it. */
void run_scripts_if_due(void);

#endif
