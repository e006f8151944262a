/* A job as it stands: one row for each process and card, with what grows and when the card will be full. */
#ifndef VRAMTRACE_VIEWS_OVERVIEW_H
#define VRAMTRACE_VIEWS_OVERVIEW_H

#include "run/run.h"

struct forecast {
    double per_step; /* zero if nothing grows */
    double step_ms;
    bool will_fill; /* it grows, and the job goes on */
    double steps_left, ms_left;
};

struct overview_site {
    const struct site_history *history;
    uint64_t bytes, count;
    uint32_t stack;
    struct forecast forecast; /* if nothing else grew */
};

enum site_order { BY_SIZE, BY_GROWTH, SITE_ORDERS };

struct overview_row {
    const struct run *run;
    const struct process *process;
    const struct device *device;    /* NULL, like the state, if it has used none */
    const struct card_state *state; /* the latest while it runs; once it has exited, the failure or the peak */
    const struct incident *fatal;
    bool is_live;
    uint64_t room;            /* on the card, at the height of a step */
    struct forecast forecast; /* with all that grows on the card, in any process */
    ARRAY(struct overview_site) sites[SITE_ORDERS];
};

struct overview {
    ARRAY(struct run *) runs;
    ARRAY(struct overview_row) rows; /* by host, rank and card */
    uint64_t time;
    bool is_live, is_simulated;
};

/* The options must have shows_end, and outlive the overview. Returns the reason for failure, or NULL. Either way the
 * overview is to be freed. */
char *load_overview(struct overview *, const struct run_options *options, size_t count);
void free_overview(struct overview *);

#endif
