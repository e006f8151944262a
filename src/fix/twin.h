/* What it takes to run a recorded job again, on a simulated twin of its card. */
#ifndef VRAMTRACE_FIX_TWIN_H
#define VRAMTRACE_FIX_TWIN_H

#include "fix/judge.h"
#include "sim/common/lessons.h"
#include "sites/invocation.h"

struct twin {
    struct report recorded;
    struct lessons lessons;
    struct invocation invocation; /* its words end with NULL */
    struct invocation shown;      /* the same, as the trace has it */
    ARRAY(char *) environment;    /* as a trial's */
    struct card_choice card;
    unsigned architecture;
    struct mark mark;
    uint64_t withheld; /* of the real card, by others */
    bool has_masked_words, lacks_program;
};

/* Both take a twin that has its recorded report, and return what stands in the way as a new string, or NULL. The twin
 * must not move afterwards. */
char *find_twin_card(struct twin *);
char *find_twin_command(struct twin *);

void free_twin(struct twin *);

#endif
