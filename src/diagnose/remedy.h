/* Something to do about a verdict. Rules propose remedies as data. Each is ranked, and only then put into words. */
#ifndef VRAMTRACE_DIAGNOSE_REMEDY_H
#define VRAMTRACE_DIAGNOSE_REMEDY_H

#include "run/run.h"

/* In the order of their rank. */
enum purpose { TO_MEND_CAUSE, TO_MAKE_ROOM, TO_LEARN_MORE };

struct failure;
struct plan;
struct remedy;
struct variant;

struct remedy_kind {
    const char *key;
    char *(*word)(const struct remedy *); /* a new string */
    enum purpose purpose;
    enum price price;
    const char *condition; /* what must be so for it to help, and the trace cannot tell; or NULL */
    bool is_workaround;    /* it makes room, and removes no fault */
    void (*act)(struct plan *, const struct remedy *); /* adds the changes that `fix` can try; or NULL */
};

struct remedy {
    const struct remedy_kind *kind;
    const struct process *process; /* with the stack, its target; NULL if it has none */
    uint32_t stack;
    uint64_t saving;                /* at most; zero if unknown */
    const struct variant *replayed; /* a replay that shows it to fit, or NULL */
    const void *detail;             /* these two are for its wording, which says what they are */
    uint64_t figure;
    const struct setting *change; /* a framework's, or NULL */
    char *value;                  /* to give it; NULL if none could be worked out */
    bool is_shown;                /* the evidence singles it out, so it goes before what is only usual */
    bool is_for_room;             /* no report has it: `fix` tries it since the job is short of room */

    /* While it is being worded. */
    const struct run *run;
    const struct failure *failure;
    const struct site *site;
    bool is_first;

    char *text;
    char *setting; /* the replay's allocator settings, or NULL */
};

static inline enum price price_of(const struct remedy *remedy) {
    return remedy->change ? remedy->change->price : remedy->kind->price;
}

/* Defines a kind, from its price and so on, with the body of the function that words it. */
#define REMEDY(name, ...)                                                       \
    static char *word_##name(const struct remedy *);                            \
    const struct remedy_kind name##_remedy = {#name, word_##name, __VA_ARGS__}; \
    static char *word_##name(const struct remedy *remedy __attribute__((unused)))

struct report;

/* The rest sets members of the remedy. AT(stack) targets a line of the report's subject. */
#define PROPOSE(report, name, ...)                                                      \
    do {                                                                                \
        extern const struct remedy_kind name##_remedy;                                  \
        PUSH((report)->remedies, (struct remedy){.kind = &name##_remedy, __VA_ARGS__}); \
    } while (0)
#define AT(target) .process = report->run.subject, .stack = (target)

/* What a change to the job adds to its remedy's rank. Its trial will test it, and settle any condition. */
struct trial_terms {
    bool alters_results, is_last_resort, is_very_slow;
};

/* Lower is better. The terms are NULL for a report. */
unsigned rank_of(const struct remedy *, const struct trial_terms *);

/* Orders changes of one rank, by the share that they add to a step's time. Lower is better. */
unsigned burden_of(double added_time, bool is_patch);

/* Ranks and words all that was proposed. */
void settle_remedies(struct report *, const struct failure *);

#endif
