/* What it takes to run a recorded job again, on a simulated twin of its card. */
#ifndef VRAMTRACE_FIX_TWIN_H
#define VRAMTRACE_FIX_TWIN_H

#include "fix/judge.h"
#include "sites/invocation.h"

struct twin {
    struct invocation invocation; /* its words end with NULL */
    struct invocation shown;      /* the same, as the trace has it */
    ARRAY(char *) environment;    /* as a trial's */
    struct card_choice card;
    unsigned architecture, epoch_steps;
    struct mark mark;
    enum cause cause;
    uint64_t withheld; /* of the real card, by others */
    bool has_masked_words;
};

/* Returns why the job cannot be run again, as a new string, or NULL. Either way the twin is to be freed. */
char *find_twin(struct twin *, const struct report *);
void free_twin(struct twin *);

#endif
