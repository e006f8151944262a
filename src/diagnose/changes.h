/* Turns a report's remedies into changes for `fix` to try, with the help of what only trials know. */
#ifndef VRAMTRACE_DIAGNOSE_CHANGES_H
#define VRAMTRACE_DIAGNOSE_CHANGES_H

#include "diagnose/action.h"
#include "diagnose/rule.h"
#include "diagnose/trial_facts.h"

struct change;

/* A new sentence on the edit that was really made. There is a `did` for each of the change's actions. */
typedef char *labeller(const struct change *, const struct did *);

/* One way to carry a remedy out. */
struct change {
    struct remedy remedy;
    const char *kind; /* as the answer of `fix` names it */
    labeller *label;
    ARRAY(struct action) actions; /* which are made as one edit */
    char *price;                  /* new sentences on what it costs, other than results; or NULL */
    const char *needs[3];         /* packages, as pip names them, up to a NULL */
    double added_time;      /* a guess before its trial: 0.2 for a fifth of a step. That for the stretch is added */
    unsigned stretch;       /* how many times as many passes the job then takes; zero for one */
    bool alters_results;    /* it is meant to. It starts as the remedy's price says */
    bool is_last_resort;    /* it is unlikely to be enough */
    bool is_very_slow;      /* so any other fix is better */
    bool is_patch;          /* it makes room by new code, where a setting or a switch would do so by what is there */
    bool is_customary;      /* it only uses the job's own settings, so it goes before any patch, whatever its results */
    bool is_opaque;         /* it brings kernels whose results and time cannot be measured */
    bool sets_accumulation; /* so more backward passes must come before each of the optimizer's steps */
    bool is_always_tried;   /* it costs so little that it is offered beside fixes that keep results */
    bool is_fallback;       /* it is tried only if the one before cannot be written, breaks or is not enough */
    bool is_adjustable;     /* a later change of its kind takes its place */
    bool acts_late;         /* it may show only after the place of the failure, so others are built on it regardless */
    unsigned dose;          /* among fallbacks, a higher one goes further, as with a still smaller batch */
    bool is_workaround;     /* as its remedy is, or as any that only makes room beside the report's */
    unsigned rank;          /* lower is better */
};

struct plan {
    const struct report *report; /* of a trial of the job so far */
    struct trial_facts facts;
    ARRAY(struct remedy) remedies; /* the report's, and then those that only a trial could justify */
    ARRAY(struct change) changes;  /* in the order of their remedies, each fallback after its change */
    ARRAY(void *) owned;
};

/* Rules for what a report leaves out, as the trace alone cannot justify it. */
void propose_for_holders(struct plan *);
void propose_for_room(struct plan *);

/* The report must have a device, and must outlive the plan. */
struct plan plan_changes(const struct report *, struct trial_facts);
void free_plan(struct plan *);

/* For a remedy's `act`. The change may move when the next one is added. */
struct change *add_change(struct plan *, const struct remedy *, const char *kind, labeller *);
#define ACT(change, name, ...) PUSH((change)->actions, (struct action){DO_##name, __VA_ARGS__})

/* Makes each change after that one a fallback of the one before. */
void fall_back_in_turn(struct plan *, size_t first);

/* Hands memory to the plan, for an action to point at. */
void *owned_by(struct plan *, void *);
#define OWNED_TEXT(plan, ...) ((const char *)owned_by(plan, format_text(__VA_ARGS__)))

bool is_applied(const struct plan *, const char *kind);

/* Labels a change in the words of a remedy that no report shows. */
labeller label_by_wording;

#endif
