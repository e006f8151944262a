/* Replays, put into words. */
#ifndef VRAMTRACE_DIAGNOSE_REPLAYED_H
#define VRAMTRACE_DIAGNOSE_REPLAYED_H

#include "diagnose/report.h"
#include "replay/whatif.h"

/* A new string that says exactly what was shown, such as "the whole step fits". */
char *describe_variant(const struct whatif *, const struct variant *);

/* Of those with settings of their own that fit: the likeliest, unless another needs clearly less. May be NULL. */
const struct variant *best_variant(const struct whatif *);

/* Other processes of the same job use the card, and would come along to another. */
bool shares_card_with_itself(const struct run *);

/* One of them has PyTorch's allocator too, which a setting would change and a replay does not. */
bool has_unreplayed_cache(const struct run *);

/* The answer to `vramtrace whatif`. */
struct answer {
    struct run run;
    struct whatif whatif;       /* its first variant is the one asked for, or the recording */
    const struct variant *best; /* of the settings tried, when none was asked for; may be NULL */
    uint64_t smallest_card, smallest_card_at_best;
};

/* settings may be NULL and the card of no capacity. Returns the reason for failure, or NULL. Either way the answer is
 * to be freed. */
char *find_answer(struct answer *, const struct run_options *, const char *settings, struct card_choice card);
void free_answer(struct answer *);

#endif
