/* A job with some changes, or with none: all that is needed to try it and to hand it over. */
#ifndef VRAMTRACE_FIX_CANDIDATE_H
#define VRAMTRACE_FIX_CANDIDATE_H

#include "diagnose/changes.h"
#include "trial/trial.h"

/* What the editor wrote, with the changes before it. */
struct writing {
    ARRAY(char *) command;           /* up to a NULL */
    ARRAY(struct replacement) files; /* up to one with no path */
    char *edit, *edit_folder;        /* those files as a diff, or NULL; and where it applies */
    bool is_latin1;                  /* the diff's bytes are its characters in that encoding, and not in UTF-8 */
    json_t *watched;                 /* lines that it could break, as the editor and the probe take them; or NULL */
};

struct candidate {
    struct writing writing;

    /* Of all its changes together. */
    ARRAY(const char *) kinds; /* up to a NULL */
    ARRAY(const char *) needs; /* packages, likewise */
    const char *kind;          /* the costliest */
    char *text, *price;        /* the first is NULL for the job as it is, and the second if it costs nothing */
    unsigned rank, stretch;
    double added_time;
    bool alters_results, is_workaround, is_last_resort, is_very_slow, is_patch, is_customary, is_opaque;

    /* Of the last one. */
    const struct candidate *base; /* what it was added to */
    char *way;
    unsigned own_rank, dose;
    bool sets_accumulation;
    bool is_adjustable, acts_late, is_always_tried;
    bool is_setting;        /* the job may ignore it */
    char *dial;             /* the id of the number that it sets, or NULL */
    struct candidate *next; /* another way to write it, or a fallback */
};

/* It exits if a word is not UTF-8. */
struct candidate *unchanged_candidate(char *const *command);

/* Takes the writing over. There is a `did` for each action. */
struct candidate *changed_candidate(const struct candidate *base, const struct change *, struct writing,
                                    const struct did *);
void free_candidate(struct candidate *);

static inline size_t count_changes(const struct candidate *candidate) { return candidate->kinds.count - 1; }

/* It must have a change. */
static inline const char *last_kind(const struct candidate *candidate) {
    return candidate->kinds.items[count_changes(candidate) - 1];
}

bool have_same_kinds(const struct candidate *, const struct candidate *);
bool have_same_command(const struct candidate *, const struct candidate *);
bool are_same_job(const struct candidate *, const struct candidate *);

/* The next that writes the same change in another way, or NULL. */
struct candidate *another_way(const struct candidate *);

/* The next that goes further, in the same way if it can; or NULL. */
struct candidate *higher_dose(const struct candidate *);

/* The first that costs more, for when no way of writing the change works; or NULL. */
struct candidate *costlier_fallback(const struct candidate *);

/* The plan, with the candidate's command and files. */
struct trial_plan plan_for_candidate(struct trial_plan, const struct candidate *);

/* New strings: a byte for each character, and the reverse. */
char *as_latin1(const char *utf8);
char *from_latin1(const char *bytes);

#endif
