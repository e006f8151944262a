/* What a job that is short of room holds and does, for the remedies that make room. */
#ifndef VRAMTRACE_DIAGNOSE_ROOM_H
#define VRAMTRACE_DIAGNOSE_ROOM_H

#include "diagnose/changes.h"

/* Live tensors fill the card and no leak is to blame, or a remedy was asked for by name. */
bool is_short_of_room(const struct plan *);

/* Whether a backward pass follows the pass that failed. */
bool is_training(const struct plan *);

/* At the failure, or else at the peak. */
const struct card_state *state_of(const struct plan *);

/* At the peak of the trial that had room, if there was one and nothing has been changed since. */
const struct card_state *needed_state(const struct plan *);

/* How many times over what grows with the batch fills its room, if that much of it is spared. It is zero if unknown,
 * and infinite if the model alone fills the card. */
double overflow_of(const struct plan *, uint64_t spared);

/* The site that holds most of that kind, or NULL. */
const struct site_usage *largest_usage(const struct card_state *, enum category);

/* Of the largest activations, or else of the failed request. It may be zero. */
uint32_t activation_stack(const struct plan *);

/* Runs the forward pass and its loss under the context. */
void wrap_forward_pass(const struct plan *, struct change *, const char *context);

/* Of the module that made the stack's blocks, or NULL. */
const char *module_path_of(const struct plan *, uint32_t stack);

/* The least that is no smaller than the number, up to 1,024. */
uint64_t power_of_two_from(double);

#endif
