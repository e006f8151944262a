/* Asks the program in editor/ about a job. It runs in the job's interpreter, under the trials' guard, and its
 * protocol.py describes the requests and answers. */
#ifndef VRAMTRACE_FIX_EDITOR_H
#define VRAMTRACE_FIX_EDITOR_H

#include "fix/runner.h"

/* A job so far, and the process that its trial's report is about. */
struct editing {
    struct trial_runner *runner;
    const struct candidate *base;
    const struct process *process;
    const struct trial *trial;
    struct loader loader;
};

/* Why the editor wrote nothing. Its strings are new. */
struct refusal {
    char *key;
    char *file; /* or NULL */
    int line;
};

bool has_editable_python(const struct editing *);

/* The first of a chain with a candidate for each way, or else NULL and the refusal. */
struct candidate *write_with_editor(const struct editing *, const struct change *, struct refusal *);

/* The list is for free_job_settings. */
struct job_settings find_with_editor(const struct editing *);
void free_job_settings(struct job_settings *);

#endif
