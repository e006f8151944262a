/* Would the job have fitted with other settings, or on another card? */
#ifndef VRAMTRACE_REPLAY_WHATIF_H
#define VRAMTRACE_REPLAY_WHATIF_H

#include "replay/beside.h"
#include "replay/config.h"
#include "replay/requests.h"

/* How far a replay that fits has got. */
enum reach {
    REACH_TRACE,   /* the whole recording, which did not end on a failure */
    REACH_REQUEST, /* the request that the job failed on; what would follow is unknown */
    REACH_STEP,    /* also the rest of that step, continued from the last whole one */
};

struct variant {
    const char *settings; /* in place of the environment's; NULL for those */
    uint64_t card;        /* with nothing of other processes but `others`; zero for the recorded one as it was */

    const struct card_model *model; /* of that card, if it has a name */
    uint64_t kept_back;             /* of the card, to see whether it fits with a margin */
    bool fits;
    bool is_tight; /* it fits, but not with the margin that a real card needs */
    uint64_t peak_reserved, peak_on_card;
    uint64_t least_peak_reserved, most_peak_reserved; /* over the orders in which CUDA may hand out addresses */
    bool depends_on_order;                            /* whether it fits does */
    struct request failure;
    uint64_t skipped_workspaces;
    bool has_more_steps; /* more_steps is known */
    bool is_growing;
    uint64_t more_steps;
};

struct whatif {
    const struct process *process;
    const struct trace_contents *contents; /* the process's own, unless set otherwise */
    const struct device *device;
    struct library_use use;
    const struct incident *fatal; /* on that device; may be NULL */
    ARRAY(struct variant) variants;
    uint64_t others;       /* what other processes hold of another card */
    bool skips_more_steps; /* counting them takes long on a large card */

    enum reach reach;
    bool is_growing;
    double scale;         /* of the continued step against the whole one */
    uint64_t differences; /* between the recording and a replay of its own settings */
    struct request_doubts doubts;
};

/* Why the device cannot be replayed, or NULL. */
const char *why_not_replayable(const struct process *, const struct device *);

void whatif_init(struct whatif *, const struct process *, const struct device *);

/* The job ran to its end, so it has no further step in which to outgrow the card. */
bool has_finished(const struct whatif *);

/* Runs them all in one reading of the trace. Their settings must be valid. */
void run_variants(struct whatif *);

/* After run_variants: which of those that fit have too little to spare. The recording itself needs no margin. */
void find_tight_variants(struct whatif *);

/* The settings worth trying on this process's PyTorch, likeliest first, without the recorded ones. */
void add_sensible_variants(struct whatif *);

/* A new string: why the answers are approximate, or NULL if they are not. */
char *describe_doubts(const struct whatif *, const struct variant *);

/* What other processes held of the card when the job failed on it. */
uint64_t held_by_others(const struct whatif *);

/* The smallest card on which the replay fits, to 2 MiB; zero if none does. It includes the context, and for a job that
 * failed, what others held. */
uint64_t find_smallest_card_with(const struct process *, const struct device *, const char *settings);
uint64_t find_smallest_card(const struct process *, const struct device *);

/* The most that it takes of a card with room to spare, where PyTorch has no reason to empty its cache. */
uint64_t find_unhindered_peak(const struct process *, const struct device *);

#endif
