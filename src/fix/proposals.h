/* From a trial of a job to the candidates that may come next: `diagnose` plans changes, and the editor writes them. */
#ifndef VRAMTRACE_FIX_PROPOSALS_H
#define VRAMTRACE_FIX_PROPOSALS_H

#include "fix/editor.h"

struct proposals {
    struct editing editing;
    struct plan plan;
};

/* A piece of the report's advice that could not be written. */
struct unwritten {
    const char *kind;
    unsigned rank;
    struct refusal refusal;
    char *text; /* a sentence */
};

struct unwritten_list {
    ARRAY(struct unwritten) list;
};

/* The trial must have a report with a device, and must outlive them. Of the facts, it fills in all that the runner,
 * the candidate and the trial tell. */
struct proposals propose_changes(struct trial_runner *, const struct candidate *, const struct trial *,
                                 struct trial_facts);
void free_proposals(struct proposals *);

/* Writes the change at that place in the plan with its fallbacks, and moves the place past them. It returns the first
 * of a chain, or NULL. The list may be NULL. */
struct candidate *write_next(const struct proposals *, size_t *at, struct unwritten_list *);

void free_unwritten(struct unwritten_list *);

#endif
