#ifndef VRAMTRACE_SIM_PROBE_H
#define VRAMTRACE_SIM_PROBE_H

#include <stddef.h>
#include <stdint.h>

#define REPLACED_VARIABLE "VRAMTRACE_TRIAL_REPLACED"   /* a folder with changed files, each below it at its own path */
#define NAMES_REQUEST_VARIABLE "VRAMTRACE_TRIAL_NAMES" /* once this file exists, the job is searched for names */
#define AHEAD_VARIABLE "VRAMTRACE_TRIAL_AHEAD"         /* for trial.py: the members of a look_plan, as a JSON list */
#define UNTIL_SAVED_VARIABLE "VRAMTRACE_TRIAL_UNTIL_SAVED" /* likewise: the job is ended after its first save */
#define WATCHED_VARIABLE "VRAMTRACE_TRIAL_WATCHED"         /* likewise: a JSON list of paths and lines */
/* A folder for three files, each with an item to a line: `opened`, `parsers` and `packages`. The editor's Request has
 * them as opened, parsers and packages_in. */
#define SETTINGS_VARIABLE "VRAMTRACE_TRIAL_SETTINGS"

#define RESULTS_VARIABLE "VRAMTRACE_TRIAL_RESULTS"   /* a folder, for what src/sim/results finds */
#define ORIGINAL_VARIABLE "VRAMTRACE_TRIAL_ORIGINAL" /* that of the run to compare with, if there is one */
#define CRASH_VARIABLE "VRAMTRACE_TRIAL_CRASH"       /* in their place, a file for what its crash.py finds */

enum { MOST_WATCHED_LINES = 64 };

/* Into the trace, if there is one. */
void probe_note(const char *text, uint64_t value);

/* The same for other libraries. NULL unless the probe is loaded. */
void vramtrace_probe_note(const char *text, uint64_t value) __attribute__((weak, visibility("default")));

/* The job is about to read the file. */
void probe_note_opening(const char *path);

/* A process that has no context yet has no trace either, and so would lose a note. */
void probe_begin_trace(void);

/* The job has read bytes that a kernel should have computed. NULL unless the probe is loaded. */
void vramtrace_probe_read_back(size_t bytes) __attribute__((weak, visibility("default")));

/* A kernel or a graph is being launched. NULL unless the probe is loaded. */
void vramtrace_probe_launch(void) __attribute__((weak, visibility("default")));

/* How many have begun. NULL unless the probe is loaded. */
int vramtrace_probe_optimizer_steps(void) __attribute__((weak, visibility("default")));

struct python_module {
    const char *name, *script;
};

/* To run in a job that uses PyTorch, up to one with no name. */
extern const struct python_module vramtrace_probe_modules[] __attribute__((weak, visibility("default")));

#endif
