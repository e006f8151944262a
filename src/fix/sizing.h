/* The trials that size one job: where there is room, on the card itself if that matters, and on other kinds of card. */
#ifndef VRAMTRACE_FIX_SIZING_H
#define VRAMTRACE_FIX_SIZING_H

#include "fix/runner.h"
#include "trial/fit.h"

/* What --vary found. A value is zero if there is none. */
struct choice {
    char *name;                                     /* of the setting, as the job spells it; NULL if none was varied */
    uint64_t recommended, spare;                    /* a round value with headroom, and the bytes that it leaves */
    uint64_t largest, smallest_too_large, crashing; /* of those that were tried */
    uint64_t limit;                                 /* an estimate of the largest that fits */
};

struct sizing {
    const struct candidate *candidate; /* NULL for the plan's own command */
    struct trial *trial;
    struct fit fit;
    struct choice choice;
};

struct sizing size_once(struct trial_runner *, struct fit_question *, const struct candidate *);

static inline bool is_changed(const struct sizing *sizing) { return sizing->candidate && sizing->candidate->text; }

/* Whether its trial got far enough to say anything. */
bool has_run(const struct sizing *);

/* Where only the workspaces of convolutions keep the job off the card that was asked about, runs it on that card, less
 * the margin. PyTorch then falls back to leaner plans, and the fit says whether that was enough. */
void try_leaner_plans(struct trial_runner *, const struct fit_question *, struct fit *);

/* Where the job may look for its own checkpoint as it starts, sizes it with one. The needier of the two stays. */
void try_resuming(struct trial_runner *, struct fit_question, struct sizing *);

/* Runs the job as on a few of the cards that the fit's own trial does not speak for, and adds them to its list. */
void try_other_cards(struct trial_runner *, const struct fit_question *, const struct candidate *, struct fit *);

void free_sizing(struct sizing *);

#endif
