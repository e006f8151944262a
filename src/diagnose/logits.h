/* A model's scores for every token and word, which with their copies can outweigh all its layers. */
#ifndef VRAMTRACE_DIAGNOSE_LOGITS_H
#define VRAMTRACE_DIAGNOSE_LOGITS_H

#include "diagnose/rule.h"

struct logits {
    uint64_t bytes; /* of those that are alive, and of the failed request if it is one; zero if there are none */
    uint64_t rows, classes;
    bool has_request, are_of_tokens;
};

struct logits find_logits(const struct failure *);

/* The incident is NULL for a state at which nothing failed. */
struct logits logits_in(const struct process *, const struct card_state *, const struct incident *, uint64_t requested);

/* The way to do without most of them, which depends on whether a backward pass follows. */
void propose_for_logits(struct report *, const struct failure *, const struct logits *);

/* Zero for NULL, and for fewer than two dimensions. */
uint64_t last_size(const struct shape_record *);

/* "49,152 tokens by a vocabulary of 128,256". */
struct phrase logits_phrase(const struct logits *);

#endif
