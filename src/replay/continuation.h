/* A trace ends at its fatal request. This invents what would have followed, from the last whole step. */
#ifndef VRAMTRACE_REPLAY_CONTINUATION_H
#define VRAMTRACE_REPLAY_CONTINUATION_H

#include "replay/requests.h"

enum { KEPT_STEPS = 3 };

/* A block that a step frees is named by when it was taken, so that the free can be repeated a step later. */
struct step_action {
    struct request request;
    uint32_t age;   /* in steps, of the block that is freed */
    uint32_t index; /* among its own step's requests for memory */
    bool scales;
};

struct continuation {
    const struct process *process;
    uint64_t starts[KEPT_STEPS]; /* oldest first */
    int step;                    /* which of those has begun, from 0 */
    ARRAY(struct birth {
        int step;
        uint32_t index;
    })
    births;                            /* by slot */
    ARRAY(uint32_t) slots[KEPT_STEPS]; /* by index, for each step */
    ARRAY(struct step_action) whole_step;
    ARRAY(struct request) current_takes;
    ARRAY(uint64_t) weight_sizes;
    bool is_hopeless; /* there is no whole step, or it is too long to keep */

    size_t next_action;
    uint32_t next_slot;
    ARRAY(uint32_t) free_slots;
    double scale; /* of the failing step against the whole one */
};

void continuation_init(struct continuation *, const struct process *);
void continuation_observe(struct continuation *, const struct request *, size_t count);

/* False if there was no whole step, or the failing one had not been following it. */
bool continuation_begin(struct continuation *, uint32_t first_unused_slot);

/* The rest of the failing step, and on later calls one more step each. */
void continuation_next(struct continuation *, request_sink *, void *sink);
void continuation_free(struct continuation *);

#endif
