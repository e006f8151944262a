/* Which frameworks a job runs in, so that advice can name their settings and `fix` can set them. */
#ifndef VRAMTRACE_DIAGNOSE_FRAMEWORKS_H
#define VRAMTRACE_DIAGNOSE_FRAMEWORKS_H

#include "diagnose/changes.h"

/* That of the outermost framework that trains for the job, or NULL. */
const struct training *training_of(const struct run *);

/* Whether any Python frame's path has this part. */
bool runs_in(const struct catalog *, const char *part_of_path);

/* Likewise, of one stack's frames. */
bool stack_runs_in(const struct process *, uint32_t stack, const char *part_of_path);

/* Likewise, and that frame is of this function, unless that is NULL. */
bool stack_calls(const struct catalog *, uint32_t stack, const char *part_of_path, const char *function);

bool runs_function(const struct catalog *, const char *name);

/* The first from there on that the job has, or NULL. The list may be NULL. */
const struct trainer_switch *find_trainer_switch(const struct plan *, const struct trainer_switch *);

/* Whether the release that the job runs has the word in the file, whose path begins with its package's folder. */
bool release_has(const struct catalog *, const char *file, const char *word);

/* Gives the job's trainer that keyword. The action may be added to. */
struct action *set_for_trainer(struct plan *, struct change *, struct keyword);

#endif
