/* What a whole run would come to, from a trial that looked ahead: its worst batch, and where it fails. */
#ifndef VRAMTRACE_TRIAL_OUTLOOK_H
#define VRAMTRACE_TRIAL_OUTLOOK_H

#include "passes/growth.h"
#include "trial/ahead.h"

struct outlook {
    struct look data;         /* as main_look has it; all zero if the job read no loader */
    struct shown_batch worst; /* of no rank if there is none */
    bool is_worst_at_peak, is_worst_in_evaluation;
    bool has_varied;     /* a later batch was larger than the first */
    uint64_t skipped_at; /* the position of the first skip, or zero */
    bool has_saved;

    uint64_t fails_at_step; /* zero if it does not */
    const struct site *failing_site;
    struct shown_batch failing; /* of no rank, unless that set a record */
    bool fails_in_evaluation;   /* that follows that step */
    bool is_by_rate;            /* a leak fills the card there, which no trial has shown */
    uint64_t steps_in_all;      /* the most that the job will take, or zero */
    uint64_t holds, longer;     /* the length of a sample that fits, or zero; and how many were seen to be longer */
};

/* Up to the first skip, since steps that are skipped leak nothing. The sites are to be freed. */
struct growth measure_unskipped_growth(const struct outlook *, const struct device *);

/* Works out where that growth fills a card on which tensors have so much room. Says whether the job gets there. */
bool foresee_leak(struct outlook *, const struct device *, const struct growth *, uint64_t room);

/* The capacity is zero unless the job is known not to fit it. */
struct outlook foresee(const struct process *, const struct device *, uint64_t capacity);

#endif
