#include "fix/variations.h"

#include "base/complain.h"
#include "base/system.h"
#include "base/text.h"
#include "diagnose/dials.h"
#include "fix/proposals.h"

#include <inttypes.h>

enum { MOST_VALUES = 12, LARGEST_LEAP = 16, MOST_FLAT_LEAPS = 2 };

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
    if (has_run(&sizing)) try_leaner_plans(runner, question, &sizing.fit);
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

struct point {
    double value, need;
};

/* With nothing to go by, all but the model and the context is taken to grow in step with the value. */
static struct point origin_of(const struct card_need *need) {
    const struct card_state *peak = &need->device->peak;
    return (struct point){0, (double)(peak->ledger[ROW_CONTEXT] + peak->ledger[ROW_OUTSIDE] + model_state(peak))};
}

/* Between the largest that is known to fit and the smallest that is known not to. */
static uint64_t next_value(struct point a, struct point b, double capacity, uint64_t low, uint64_t high) {
    double slope = (b.need - a.need) / (b.value - a.value), most = (double)(high ? high - 1 : low * LARGEST_LEAP);
    double guess = slope > 0 ? b.value + (capacity - b.need) / slope : high ? (double)(low + high) / 2 : most;
    return (uint64_t)MAXIMUM(MINIMUM(guess, most), (double)low + 1);
}

static const struct candidate *with_value(struct proposals *proposals, const struct dial *dial, uint64_t value) {
    size_t at = proposals->plan.changes.count;
    plan_value(&proposals->plan, dial, value);
    const struct candidate *candidate = write_next(proposals, &at, NULL);
    if (!candidate) fail(1, "--vary: %s cannot be set to %" PRIu64 " in this job", dial->name, value);
    return candidate;
}

static void vary(struct sizing *best, struct trial_runner *runner, struct fit_question *question) {
    struct sizing base = *best;
    struct proposals proposals =
        propose_changes(runner, base.candidate, base.trial, (struct trial_facts){.wanted = "vary"});
    struct dial dial = find_varied_dial(&proposals.plan);
    uint64_t value = dial.value, low = 0, high = 0;
    if (!value)
        fail(1, "--vary: no whole number called %s is set in the command or in the job's own files", runner->vary);
    struct point before = origin_of(&base.fit.cards.items[0]), last = before;
    struct sizing tried = base;
    for (unsigned count = 1, flat_leaps = 0;; count++) {
        bool fits = has_run(&tried) && tried.fit.fits;
        if (is_interrupted() && !has_run(&tried)) {
            free_sizing(&tried);
            break;
        }
        *(fits ? &low : &high) = value;
        before = last;
        last = (struct point){(double)value,
                              has_run(&tried) && !question->on_card
                                  ? (double)(tried.fit.cards.items[0].smallest_card + tried.fit.cards.items[0].margin)
                                  : last.need};
        flat_leaps += !high && last.need <= before.need;
        struct sizing worse = fits || (!low && has_run(&tried)) ? *best : tried;
        if (worse.trial == best->trial) *best = tried;
        if (worse.trial != base.trial) free_sizing(&worse);
        if (high == low + 1 || count == MOST_VALUES || flat_leaps > MOST_FLAT_LEAPS || is_interrupted()) break;

        value = next_value(before, last, (double)question->card.capacity, low, high);
        tried = size_once(runner, question, with_value(&proposals, &dial, value));
    }
    best->varied = format_text("%s", dial.name);
    free_proposals(&proposals);
    if (best->trial != base.trial) free_sizing(&base);
    best->largest = low;
    best->smallest_too_large = high;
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
