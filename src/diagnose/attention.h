/* Tables of attention's scores, which a fused kernel never builds. */
#ifndef VRAMTRACE_DIAGNOSE_ATTENTION_H
#define VRAMTRACE_DIAGNOSE_ATTENTION_H

#include "diagnose/rule.h"

struct scores {
    uint64_t bytes, largest, rank;
    uint32_t stack;
};

/* Those that are alive, and the failed request. They may be other square tables. Zeros if PyTorch has no such kernel.
 */
struct scores find_scores(const struct report *, const struct card_state *);

/* Proposes the kernel if a softmax shows that they are attention's, and they are much of what fills the card. */
bool propose_for_attention(struct report *, const struct failure *);

#endif
