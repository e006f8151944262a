#include "fix/variations.h"

#include "base/complain.h"
#include "base/system.h"
#include "base/text.h"
#include "fix/editor.h"
#include "fix/judge.h"
#include "fix/settings.h"
#include "render/json/values.h"

#include <inttypes.h>

enum { MOST_VALUES = 12, LARGEST_LEAP = 16, MOST_FLAT_LEAPS = 2 };

const char remedy_names[] = "checkpoint, bf16, offload, foreach_off, bucket_view and expandable_segments";

const char *remedy_file(const char *name) {
    static const char *const files[][2] = {
        {"checkpoint", "checkpoint"},   {"checkpointing", "checkpoint"}, {"bf16", "precision"},
        {"bfloat16", "precision"},      {"precision", "precision"},      {"offload", "offload"},
        {"foreach_off", "foreach_off"}, {"bucket_view", "bucket_view"},  {"expandable_segments", "allocator_settings"},
    };
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (strcasecmp(name, files[i][0]) == 0) return files[i][1];
    return NULL;
}

/* Whoever names a card has asked about that one. An engine starts slowly, and fills whatever it gets. */
static struct sizing with_other_cards(struct trial_runner *runner, const struct fit_question *question,
                                      struct sizing sizing) {
    if (!question->card.capacity && has_run(&sizing) && !sizing.trial->run.engine)
        try_other_cards(runner, question, sizing.job, &sizing.fit);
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
                       const char *file) {
    json_t *answer = ask_editor(runner, sizing->job, sizing->trial, json_pack("{ss}", "with", file));
    json_t *job = json_array_get(json_object_get(answer, "jobs"), 0);
    if (!job) fail(1, "--with: no place for %s was found in this job, or it is on already", file);
    for (; job; job = has_run(sizing) || is_interrupted() ? NULL : json_object_get(job, "next")) {
        free_sizing(sizing);
        *sizing = size_once(runner, question, job);
    }
    json_decref(answer);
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

static json_t *ask_to_vary(const struct trial_runner *runner, const struct sizing *base, uint64_t value) {
    if (!runner->interpreter) return vary_flag(runner, base->job, value);
    return ask_editor(runner, base->job, base->trial, json_pack("{so}", "value", number_or_null(value, value)));
}

static void vary(struct sizing *best, struct trial_runner *runner, struct fit_question *question) {
    struct sizing base = *best;
    json_t *found = ask_to_vary(runner, &base, 0);
    uint64_t value = number_of(found, "value"), low = 0, high = 0;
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
        json_t *answer = ask_to_vary(runner, &base, value);
        json_t *job = json_array_get(json_object_get(answer, "jobs"), 0);
        if (!job) fail(1, "--vary: %s cannot be set to %" PRIu64 " in this job", runner->vary, value);
        tried = size_once(runner, question, job);
        json_decref(answer);
    }
    if (best->trial != base.trial) free_sizing(&base);
    best->varied = format_text("%s", text_of(found, "name"));
    best->largest = low;
    best->smallest_too_large = high;
    json_decref(found);
}

struct sizing size_variation(struct trial_runner *runner, struct fit_question *question, char *const *command,
                             const char *const *remedies) {
    runner->plan.wants_report = runner->plan.wants_names = true;
    json_t *job = unchanged_job(command);
    struct sizing sizing = size_once(runner, question, job);
    json_decref(job);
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
