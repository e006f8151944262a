/* All the processes of one job, and the moment that a report is about. */
#ifndef VRAMTRACE_RUN_RUN_H
#define VRAMTRACE_RUN_RUN_H

#include "base/cards.h"
#include "passes/ending.h"
#include "run/discovery.h"

enum { MANY_PROCESSES = 9 };

struct run_options {
    const char *path;
    uint64_t launch;       /* zero for the newest in the folder */
    const char *watched;   /* a trace that is never reduced to an outline */
    uint64_t alerts_after; /* a position in that trace */
    bool shows_alert;      /* its latest failure or request, whether or not the job survived it */
    bool shows_caught;     /* as its failure, one that the job caught, unless something worse happened */
    bool shows_end;        /* each card as the trace ends, rather than at the failure or the peak */
    bool all_launches;
    bool takes_snapshots;
    bool is_live_view; /* so it does not wait for a census that is under way */
    enum extent extent;
    size_t outlines_from;    /* with this many processes, most are kept only as outlines; zero for never */
    struct card_choice card; /* that snapshots were taken on; of no capacity if unknown */
    struct boundary boundary;
};

enum outcome {
    OUTCOME_HEALTHY, /* ended well, or is running */
    OUTCOME_FAILURE,
    OUTCOME_ERROR,
    OUTCOME_KILLED,
    OUTCOME_UNEXPLAINED,
    OUTCOME_CUT, /* the record does not reach the end */
};

/* A physical card, which processes may know by different numbers. */
struct card {
    ARRAY(struct card_user {
        const struct process *process;
        const struct device *device;
    })
    users;
};

/* What is kept of every process of a job that has many. */
struct process_outline {
    const struct trace_file *file;
    int rank;
    uint64_t peak; /* on its fullest card */
    bool is_alive, is_cut, has_run_out, has_met_error;
    ARRAY(uint64_t) cards; /* hashes */
};

struct run {
    const struct run_options *options;
    struct discovery files;
    ARRAY(struct process *) processes;      /* the subject first, then by host and rank */
    ARRAY(struct card) cards;               /* the subject's first */
    ARRAY(struct process_outline) outlines; /* of every process, if most are missing above; else empty */
    size_t earlier_traces;
    const struct framework *engine; /* one that has taken memory in any process, such as vLLM; or NULL */

    enum outcome outcome;
    struct process *subject; /* the process that the outcome is about, or the one with the highest peak */
    struct device *device;   /* likewise; NULL if it used none */
    const struct incident *incident, *last_incident;
    const struct incident *caught; /* by the subject, in a run with no other news: see find_caught_failure */
    bool is_survived;              /* the incident is shown although the job got past it */
    bool is_requested;             /* by vramtrace_report() */
};

/* Returns the reason for failure, or NULL. The options must outlive the run. */
char *load_run(struct run *, const struct run_options *);
void free_run(struct run *);

static inline bool has_kv_cache(const struct run *run) {
    return run->device && run->device->peak.by_category[CATEGORY_KV_CACHE];
}

/* The processes that hold tensors, which a launcher does not. */
static inline size_t count_ranks(const struct run *run) {
    size_t ranks = 0;
    FOR_EACH (process, run->processes) ranks += (*process)->allocations > 0;
    return MAXIMUM(ranks, 1);
}

bool open_file_of(const struct run *, const struct trace_file *, struct trace_contents *);
int compare_hosts_and_ranks(const struct trace_header *, int rank, const struct trace_header *, int other_rank);
bool is_simulated(const struct run *);
bool is_same_card(const struct process *, const struct device *, const struct process *, const struct device *);

#endif
