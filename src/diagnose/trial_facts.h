/* What `fix` knows of a job, and a trace alone does not tell. */
#ifndef VRAMTRACE_DIAGNOSE_TRIAL_FACTS_H
#define VRAMTRACE_DIAGNOSE_TRIAL_FACTS_H

#include "run/run.h"

/* The second is a key of a settings file or of a composed config, also where the command overrides it. */
enum setting_origin { FROM_FLAG, FROM_SETTINGS, FROM_CODE };

/* A value with a name, and one place to write it: in the command, or in one of the job's files. */
struct job_setting {
    const char *id, *name;
    const char *key;     /* the last part of the name, in lower case with underscores */
    const char *context; /* the names around it */
    uint64_t value;      /* zero unless it is a whole number above that */
    const char *word;    /* or else its value, such as False, None or selective */
    const char *choices; /* as a sentence lists them, or empty */
    enum setting_origin origin;
    bool is_loaders; /* the DataLoader in question takes it as its batch size */
};

struct job_settings {
    ARRAY(struct job_setting) list; /* the one that wins comes first */
};

/* The DataLoader that the job read last. */
struct loader {
    uint32_t made_at;    /* a stack, or zero */
    uint64_t batch_size; /* zero if there is none */
    bool has_ended;
};

/* What looking through the data found, where a long sample is what does not fit. */
struct long_samples_found {
    uint64_t holds, longest; /* lengths; the first is zero if there is no such sample */
    uint64_t longer;         /* samples, or zero if they could not be counted */
    uint64_t batches;
    bool is_whole, is_of_rank;
    uint32_t read_at;          /* a stack of the run with room */
    const char *const *fields; /* as the editor's cut_batch takes them, or NULL */
};

struct trial_facts {
    const struct run *with_room;        /* the unchanged job on a card with room for everything, or NULL */
    const struct card_state *lean_peak; /* of that run, or NULL if its own peak will do */
    uint64_t capacity;
    const char *const *applied; /* the kinds of the changes so far, up to a NULL */
    const char *wanted;         /* the only kind to make, whatever the verdict; or NULL */
    const char *vary;           /* the setting that the user named, or NULL */
    struct loader loader;
    struct long_samples_found long_samples;
    struct job_settings settings;
};

#endif
