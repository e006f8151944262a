/* Everything that a report says. Renderers format it and compute nothing. Its text holds the job's names unescaped. */
#ifndef VRAMTRACE_DIAGNOSE_REPORT_H
#define VRAMTRACE_DIAGNOSE_REPORT_H

#include "diagnose/cause.h"
#include "diagnose/remedy.h"
#include "passes/outer_loop.h"
#include "views/holder_totals.h"
#include "views/shares.h"

struct blame {
    const struct process *process;
    const struct site *site;
    uint32_t stack;
    uint64_t bytes;
};

enum { FIRST_SCREENS_ADVICE = 3 };

struct report {
    struct run run;
    enum cause cause;
    char *headline, *summary;
    char *source; /* of the line to change, or NULL */
    enum phase phase;
    const struct shape_record *tensor; /* that was asked for, or NULL */
    uint64_t growth_per_step;
    struct outer_loop served; /* if it grows by the request, whose steps are tokens or the like */
    struct holder_totals holders;
    struct shares shares;
    struct {
        char *type, *message; /* both NULL if it ended on none */
        char *quote;          /* as people are shown it */
    } exception;
    const struct framework
        *refuser; /* which said with that exception that memory was short, and no allocation failed */
    ARRAY(char *) evidence;
    ARRAY(struct blame) sites; /* most at fault first */
    uint64_t requested, short_by;
    bool knows_short_by;
    bool may_be_fixed;             /* `vramtrace fix` has something to try */
    ARRAY(struct remedy) remedies; /* best first */
    ARRAY(char *) non_fixes;
    ARRAY(char *) notes;            /* what was survived, and what could not be seen */
    ARRAY(const char *) note_kinds; /* one for each note */
};

/* Returns the reason for failure, or NULL. Either way the report is to be freed. */
char *make_report(struct report *, const struct run_options *);
void free_report(struct report *);

/* An allocation failed, or a framework's own check of its budget did. */
static inline bool has_run_out(const struct report *report) {
    return report->run.device &&
           (report->run.outcome == OUTCOME_FAILURE || (report->refuser && report->refuser->settings));
}

/* As people are told it. Zero if memory does not grow. */
static inline uint64_t growth_rate(const struct report *report) {
    return report->growth_per_step && report->served.requests ? report->served.growth : report->growth_per_step;
}

static inline const char *growth_unit(const struct report *report) {
    return report->served.requests ? "request" : "step";
}

/* " (8.00 GiB)", or nothing if the card is unknown. */
struct size_phrase {
    char text[24];
};
struct size_phrase card_size_phrase(const struct device *);

/* New strings. */
char *describe_end(const struct trace_end *, bool is_alive);
char *describe_ending(const struct process *);
char *describe_process(const struct run *, const struct process *);

/* NULL if its record is whole. */
const char *why_cut(const struct process *);

#endif
