/* Whole numbers that a job can be given, such as its batch size. */
#ifndef VRAMTRACE_DIAGNOSE_DIALS_H
#define VRAMTRACE_DIAGNOSE_DIALS_H

#include "diagnose/changes.h"

struct dial {
    const char *name;
    const char *id; /* the editor's; NULL for a trainer's setting that the job leaves at its default */
    uint64_t value; /* zero if there is none */
    bool is_batch;
    enum setting_origin origin;
};

struct dial dial_of(const struct job_setting *, bool is_batch);

enum { MOST_DIALS = 4, DOSES = 3 };

/* Only a trial can show which of them the job heeds. */
struct dials {
    struct dial likeliest[MOST_DIALS]; /* up to one with no value */
    unsigned best;                     /* the first one's likelihood */
};

/* Those that can be lowered. */
#define FOR_EACH_DIAL(dial_, dials)                                                                                  \
    for (const struct dial *dial_ = (dials)->likeliest; dial_ < (dials)->likeliest + MOST_DIALS && dial_->value > 1; \
         dial_++)

/* Zero rules a setting out. Of equals, the one that wins over the others comes first. */
typedef unsigned likelihood(const struct plan *, const struct job_setting *);
struct dials likeliest_dials(const struct plan *, likelihood *, bool is_batch);

/* Those that may set the batch of the pass that failed. */
struct dials find_batch_dials(const struct plan *);

/* Those that the user may have named. batch_size also stands for whatever the job calls that. */
struct dials find_varied_dials(const struct plan *);

/* The job's own number of steps for which gradients are accumulated. */
struct dial find_accumulation_dial(const struct plan *);

/* The samples in an optimizer's step, from which the job works out how many batches to accumulate. It has a name but no
 * value if the job leaves it unset. */
struct dial find_whole_batch_dial(const struct plan *, const struct dial *part);

/* Its name says that it is for evaluation while the job failed in training, or the reverse. */
bool is_for_other_phase(const struct plan *, const struct job_setting *);

/* By an extended regular expression. */
bool is_named(const char *name, const char *pattern);

/* What to try in place of a value that needs so many times the room. A dose has the largest round value that should
 * fit, and then a divisor of the old one, for a job that insists on that. */
struct lower_values {
    struct lower_value {
        uint64_t value;
        unsigned dose;
    } list[2 * DOSES + 1]; /* up to one with no value */
};

struct lower_values lower_values_for(uint64_t value, double overflow);

void turn_dial(struct plan *, struct change *, const struct dial *, uint64_t value);

/* Adds a change that only gives it that value, for `fit --vary`. The dial must outlive the plan. */
void plan_value(struct plan *, const struct dial *, uint64_t value);

/* A new string: the last part of a setting's name, in lower case with underscores. */
char *key_of_setting(const char *name);

#endif
