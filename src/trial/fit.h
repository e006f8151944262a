/* The card that a job needs, from a few steps on the simulated GPU, and how far to trust that. */
#ifndef VRAMTRACE_TRIAL_FIT_H
#define VRAMTRACE_TRIAL_FIT_H

#include "trial/card_list.h"
#include "trial/estimates.h"
#include "trial/outlook.h"

#define CARD_FOR_SELF_SIZING (80 * GIB) /* when none is asked about */

struct fit_question {
    unsigned steps;
    struct card_choice card; /* of no capacity if none was asked about */
    unsigned seconds;
    uint64_t trained_enough_at; /* in milliseconds of the trial; zero until then */
    uint64_t on_card;      /* the job sizes itself, so it runs on a card of this size; zero for one with room for all */
    uint64_t least_passes; /* where it is known to fail after that many */
    uint64_t looked_until; /* like trained_enough_at */
    unsigned look_seconds;
    bool is_resumed;   /* the command starts the job twice, and the second start counts */
    bool ignores_size; /* trials have shown that it does not */
};

/* A reason why the real job may need more, or less. */
struct doubt {
    const char *kind;
    char *text;
    bool may_be_less;
    bool is_bounded; /* it says by how much */
};

struct card_need {
    const struct process *process; /* the card's largest user */
    const struct device *device;
    size_t users;
    ARRAY(int) ranks;
    uint64_t smallest_card;
    uint64_t margin; /* to leave beyond that */
    bool fits;       /* the card that was asked about, with that margin */
    struct estimates estimates;
};

struct fit {
    enum trial_ending ending;
    ARRAY(struct card_need) cards; /* neediest first */
    struct card_list list;
    bool may_size_itself;
    struct card_choice asked;
    bool fits;                 /* that card */
    bool is_tight;             /* it does so only without the margin */
    bool needs_leaner_plans;   /* it fits, but a trial on it has had to pass over the fastest of cuDNN */
    bool has_run_out;          /* on it */
    uint64_t from_fresh_start; /* the smallest card then, if the figures are for a job that has resumed; else zero */
    uint64_t passes, optimizer_steps;
    struct outlook outlook; /* of the neediest card */
    ARRAY(struct doubt) doubts;
    bool is_lower_bound; /* there are doubts, and none of them allows for less */
    ARRAY(char *) notes;
};

/* It has no cards if the job allocated nothing. The trial must outlive it. */
struct fit size_job(const struct trial *, const struct fit_question *);
bool has_doubt(const struct fit *, const char *kind);

/* How many have no bound. */
size_t count_open_doubts(const struct fit *);

/* All but `fits` and the estimates. It has no device if nothing was allocated. Its ranks are to be freed. */
struct card_need measure_card(const struct card *);

/* For a run that ended well on a card of that capacity: a new sentence if it did so only inside the margin, or NULL. */
char *why_tight(const struct run *, uint64_t capacity);
char *describe_tightness(uint64_t need, uint64_t margin, uint64_t capacity);

void free_fit(struct fit *);

#endif
