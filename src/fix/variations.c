#include "fix/variations.h"

#include "base/complain.h"
#include "base/system.h"
#include "base/text.h"
#include "fix/proposals.h"
#include "fix/varying.h"

const char remedy_names[] = "checkpoint, bf16, offload, foreach_off, bucket_view and expandable_segments";

const char *kind_of_remedy(const char *name) {
    static const char *const kinds[][2] = {
        {"checkpoint", "checkpoint"},   {"checkpointing", "checkpoint"}, {"bf16", "precision"},
        {"bfloat16", "precision"},      {"precision", "precision"},      {"offload", "offload"},
        {"foreach_off", "foreach_off"}, {"bucket_view", "bucket_view"},  {"expandable_segments", "allocator_settings"},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strcasecmp(name, kinds[i][0]) == 0) return kinds[i][1];
    return NULL;
}

/* Whoever names a card has asked about that one. An engine starts slowly, and fills whatever it gets. */
static struct sizing with_other_cards(struct trial_runner *runner, const struct fit_question *question,
                                      struct sizing sizing) {
    if (!question->card.capacity && has_run(&sizing) && !sizing.trial->run.engine)
        try_other_cards(runner, question, sizing.candidate, &sizing.fit);
    return sizing;
}

struct sizing size_command(struct trial_runner *runner, struct fit_question *question, char **command) {
    runner->plan.command = command;
    runner->plan.label = "sizing the job";
    struct sizing sizing = size_once(runner, question, NULL);
    if (has_run(&sizing)) try_resuming(runner, *question, &sizing);
    if (has_run(&sizing) && !sizing.fit.from_fresh_start) try_leaner_plans(runner, question, &sizing.fit);
    return with_other_cards(runner, question, sizing);
}

/* Each is worked out from a trial of the job so far, since an edit moves the lines that a report names. */
static void add_remedy(struct sizing *sizing, struct trial_runner *runner, struct fit_question *question,
                       const char *kind) {
    struct proposals proposals =
        propose_changes(runner, sizing->candidate, sizing->trial, (struct trial_facts){.wanted = kind});
    const struct candidate *next = NULL;
    for (size_t at = 0; !next && at < proposals.plan.changes.count;) next = write_next(&proposals, &at, NULL);
    free_proposals(&proposals);
    if (!next) fail(1, "--with: no place for %s was found in this job, or it is on already", kind);
    for (; next; next = has_run(sizing) || is_interrupted() ? NULL : another_way(next)) {
        free_sizing(sizing);
        *sizing = size_once(runner, question, next);
    }
}

struct sizing size_variation(struct trial_runner *runner, struct fit_question *question, char *const *command,
                             const char *const *remedies) {
    runner->plan.wants_report = runner->plan.wants_names = true;
    struct sizing sizing = size_once(runner, question, adopt_candidate(runner, unchanged_candidate(command)));
    for (; *remedies; remedies++) {
        if (!has_run(&sizing) || is_interrupted()) {
            complain("--with %s was not tried", *remedies);
            continue;
        }
        add_remedy(&sizing, runner, question, *remedies);
    }
    runner->plan.wants_report = false;
    if (runner->vary && has_run(&sizing) && !is_interrupted()) vary(&sizing, runner, question);
    return with_other_cards(runner, question, sizing);
}
