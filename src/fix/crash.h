/* An error that the unchanged job hits even with room, and that a lack of memory may only have hidden. */
#ifndef VRAMTRACE_FIX_CRASH_H
#define VRAMTRACE_FIX_CRASH_H

#include "fix/runner.h"
#include "render/terminal.h"

struct crash {
    json_t *facts; /* as docs/json.md has them; NULL if there is no crash */
    char *doubt;   /* a sentence on why it may be the simulator's doing, or NULL */
};

/* The type and harmless words of the exception that a trial ended on, unless that is about memory. Else NULL. */
const char *crash_of(const struct trial *);

/* Whether both ended on the same error, whatever its numbers. */
bool have_same_crash(const struct trial *, const struct trial *);

/* For a trial of the unchanged job. If it crashed on the card, it is run once more by the plan, for the details. */
struct crash examine_crash(struct trial_runner *, struct trial_plan, const struct trial *);
void free_crash(struct crash *);

/* With its headline. */
void render_crash(struct terminal *, const struct crash *);

#endif
