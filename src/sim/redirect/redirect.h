/* Preloaded in every simulated job. It leads requests for NVIDIA's driver to ours, whatever name or path they give, and
 * hands the simulator on to each program that the job starts, whatever environment that is given. */
#ifndef VRAMTRACE_SIM_REDIRECT_H
#define VRAMTRACE_SIM_REDIRECT_H

#include <limits.h>

#define SIM_REDIRECT "libvramtrace-redirect.so"
#define SIM_PROGRAMS "bin"
#define SIM_SMI "nvidia-smi"

/* As things were when the process started. */
struct origin {
    char folder[PATH_MAX]; /* of the simulator's libraries */
    const char *state;     /* the run's folder, or NULL outside a run */
    char *preload;         /* the entries of LD_PRELOAD that are ours */
    char *variables[64];   /* ours, up to a NULL */
};

const struct origin *origin(void);

#endif
