/* Compares the step in progress with the last whole training step, to tell how much it would have needed. */
#ifndef VRAMTRACE_PASSES_STEP_SIZE_H
#define VRAMTRACE_PASSES_STEP_SIZE_H

#include "state/card_state.h"

struct step_record {
    ARRAY(uint64_t) asked; /* running total of the step's first activations */
    uint64_t peak;
};

struct step_size {
    struct step_record current, whole;
    bool is_partial; /* the current step began before a checkpoint */
    uint64_t live;   /* activations and gradients made in this step */
};

void step_size_note(struct step_size *, const struct block *, bool added, uint32_t step);
void step_size_next(struct step_size *, bool had_backward);
struct step_estimate step_size_estimate(const struct step_size *);
void step_size_free(struct step_size *);

#endif
