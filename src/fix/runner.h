/* What all the trials of one job share, and one trial of a changed job. */
#ifndef VRAMTRACE_FIX_RUNNER_H
#define VRAMTRACE_FIX_RUNNER_H

#include "trial/trial.h"

#include <jansson.h>

/* A job, changed or not, is a JSON object from the editor. These keys matter here:
 *   command, files       its words, and the bytes of each changed file by its path, in Latin-1
 *   edit, edit_folder    the same files as a diff, and where that applies
 *   edit_encoding        which makes the diff's bytes: utf-8 or latin-1
 *   watched              lines that the edit could break, each with its path, line and where
 *   kinds, text, price   the remedies in it, and their words
 *   rank, is_lossy, stretch
 *   before               what it was made from, if its last change is a framework's setting
 *   next                 what to try if it is not enough, or breaks the job */

struct trial_runner {
    struct sandbox *sandbox;
    struct trial_plan plan; /* all but the job */
    const char *vary;       /* the name of a setting, or NULL */
    char *interpreter;      /* the job's Python, once a trial has shown it */
    unsigned trials;
    uint64_t longest_trial_ms;
};

/* A new job. It exits if a word is not UTF-8. */
json_t *unchanged_job(char *const *command);

/* From now on Ctrl-C and SIGTERM only set this, so that a search can end with what it has. */
void catch_interruptions(void);
void interrupt(void);
bool is_interrupted(void);

/* Runs it by the plan. The result is new, for drop_trial. */
struct trial *try_changed_job(struct trial_runner *, struct trial_plan, const json_t *job);
void drop_trial(struct trial *);

/* A new string, with a byte for each character. */
char *as_latin1(const char *utf8);

static inline const char *text_of(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static inline uint64_t number_of(const json_t *object, const char *key) {
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

#endif
