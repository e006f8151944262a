/* Whole numbers that a job can be given, such as its batch size. */
#ifndef VRAMTRACE_DIAGNOSE_DIALS_H
#define VRAMTRACE_DIAGNOSE_DIALS_H

#include "diagnose/changes.h"

struct dial {
    const char *name;
    const char *id; /* the editor's; NULL for a trainer's setting that the job leaves at its default */
    uint64_t value; /* zero if there is none */
    bool is_batch;
};

enum { MOST_BATCH_DIALS = 2 };

struct batch_dials {
    struct dial likeliest[MOST_BATCH_DIALS];
};

/* Those that may set the batch of the pass that failed. */
struct batch_dials find_batch_dials(const struct plan *);

/* The one that the user named. batch_size also stands for whatever the job calls that. */
struct dial find_varied_dial(const struct plan *);

/* The job's own number of steps for which gradients are accumulated. */
struct dial find_accumulation_dial(const struct plan *);

void turn_dial(struct plan *, struct change *, const struct dial *, uint64_t value);

/* Adds a change that only gives it that value, for `fit --vary`. The dial must outlive the plan. */
void plan_value(struct plan *, const struct dial *, uint64_t value);

/* A new string: the last part of a setting's name, in lower case with underscores. */
char *key_of_setting(const char *name);

#endif
