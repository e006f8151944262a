#include "fix/sizing.h"

#include "base/complain.h"
#include "launch/child.h"
#include "replay/beside.h"
#include "sim/probe/probe.h"
#include "trial/patience.h"

enum { MOST_OTHER_CARDS = 3 };

static struct sizing size_by(struct trial_runner *runner, struct fit_question *question,
                             const struct candidate *candidate, bool is_quiet) {
    struct trial_plan plan = runner->plan;
    plan_sizing(&plan, question);
    plan.is_quiet = is_quiet;
    plan.is_called_off = is_interrupted;
    struct sizing sizing = {candidate, .trial = candidate ? try_candidate(runner, plan, candidate) : NEW(struct trial)};
    if (!candidate) run_looking_ahead(runner, sizing.trial, plan, true);
    if (sizing.trial->start_error) fail_to_start(plan.command[0], sizing.trial->start_error);
    if (sizing.trial->ending == TRIAL_INTERRUPTED) interrupt();
    sizing.fit = size_job(sizing.trial, question);
    return sizing;
}

bool has_run(const struct sizing *sizing) {
    /* An engine has taken all its memory by the time that it reads a prompt. */
    bool has_started = sizing->fit.cards.count && sizing->trial->run.engine &&
                       sizing->fit.cards.items[0].device->peak.by_category[CATEGORY_COMPUTE];
    return sizing->fit.cards.count &&
           (has_started || sizing->fit.has_run_out || sizing->trial->ending == TRIAL_STOPPED ||
            sizing->trial->ending == TRIAL_FINISHED);
}

static struct sizing size_engine(struct trial_runner *runner, struct fit_question *question, struct sizing uncapped) {
    const struct framework *engine = uncapped.trial->run.engine;
    bool was_measured = engine->sizing == SHRINKS_TO_FIT;
    if (was_measured && (uncapped.fit.fits || !question->card.capacity)) return uncapped;
    question->on_card = question->card.capacity ? question->card.capacity : CARD_FOR_SELF_SIZING;
    complain("%s sizes itself by its card, so it runs again on one of %s", engine->name, SIZE(question->on_card));
    struct sizing on_card = size_by(runner, question, uncapped.candidate, was_measured || runner->trials > 1);
    if (was_measured) question->on_card = 0;
    /* One that could not shrink has shown its whole need where there was room. */
    bool keeps_first = was_measured && on_card.fit.has_run_out;
    free_sizing(keeps_first ? &on_card : &uncapped);
    return keeps_first ? uncapped : on_card;
}

static struct sizing size_on(struct trial_runner *runner, struct fit_question question,
                             const struct candidate *candidate, uint64_t capacity) {
    complain("the job may size itself by its card, so it runs again on one of %s", SIZE(capacity));
    question.on_card = capacity;
    return size_by(runner, &question, candidate, true);
}

/* Trials are stopped at different steps, so memory that grows shows nothing. */
static bool takes_the_same(const struct sizing *uncapped, const struct sizing *other) {
    if (!uncapped->fit.cards.count || !other->fit.cards.count || other->fit.has_run_out ||
        has_run(uncapped) != has_run(other))
        return false;
    uint64_t a = uncapped->fit.cards.items[0].device->peak_in_use, b = other->fit.cards.items[0].device->peak_in_use;
    return MAXIMUM(a, b) - MINIMUM(a, b) <= a / 50 ||
           (has_doubt(&uncapped->fit, "still_growing") && has_doubt(&other->fit, "still_growing"));
}

/* Many jobs only print what the card has. Such a one takes the same on a card that is just large enough. */
static struct sizing check_self_sizing(struct trial_runner *runner, struct fit_question *question,
                                       struct sizing uncapped) {
    uint64_t need = uncapped.fit.cards.count ? uncapped.fit.cards.items[0].smallest_card : UINT64_MAX / 2;
    uint64_t snug = need + need / 8 + 64 * MIB;
    uint64_t first = question->card.capacity ? question->card.capacity : MINIMUM(snug, CARD_FOR_SELF_SIZING);
    struct sizing on_card = size_on(runner, *question, uncapped.candidate, first);
    question->ignores_size = takes_the_same(&uncapped, &on_card);
    if (!question->ignores_size && has_run(&on_card) && (!on_card.fit.has_run_out || need <= first)) {
        question->on_card = first;
        free_sizing(&uncapped);
        return on_card;
    }
    if (on_card.fit.has_run_out && snug < LARGEST_SIMULATED_CARD && has_run(&uncapped)) {
        free_sizing(&on_card);
        on_card = size_on(runner, *question, uncapped.candidate, snug);
        question->ignores_size = takes_the_same(&uncapped, &on_card);
    }
    free_sizing(&on_card);
    free_fit(&uncapped.fit);
    uncapped.fit = size_job(uncapped.trial, question);
    return uncapped;
}

struct sizing size_once(struct trial_runner *runner, struct fit_question *question, const struct candidate *candidate) {
    if (candidate && candidate->text) complain("trial %u: %s", runner->trials + 1, candidate->text);
    struct sizing uncapped = size_by(runner, question, candidate, runner->trials > 0);
    if (question->on_card || is_interrupted()) return uncapped;
    if (uncapped.trial->run.engine) return size_engine(runner, question, uncapped);
    /* One that takes what is free may fail on so large a card. */
    bool has_ended = has_run(&uncapped) || uncapped.trial->ending == TRIAL_FAILED;
    return has_ended && uncapped.fit.may_size_itself && !question->ignores_size
               ? check_self_sizing(runner, question, uncapped)
               : uncapped;
}

void try_leaner_plans(struct trial_runner *runner, const struct fit_question *first, struct fit *fit) {
    uint64_t room = first->card.capacity - margin_within(first->card.capacity);
    if (fit->fits || !room || !fit->cards.count || first->on_card || has_doubt(fit, "sizes_itself") ||
        fit->outlook.is_by_rate || is_interrupted())
        return;
    FOR_EACH (need, fit->cards)
        if (!need->fits && (!need->estimates.convolution_share ||
                            need->device->peak_in_use - need->estimates.convolution_share > room))
            return;
    complain("the job may fit with leaner plans for its convolutions, so it runs again on the card itself");
    struct fit_question question = *first;
    question.on_card = room;
    struct sizing lean = size_by(runner, &question, NULL, true);
    if (has_run(&lean) && !lean.fit.has_run_out) {
        fit->needs_leaner_plans = lean.fit.cards.items[0].device->peak_in_use < fit->cards.items[0].device->peak_in_use;
        fit->fits = true;
        fit->is_tight = false;
        fit->outlook.fails_at_step = fit->outlook.holds = fit->outlook.longer = 0;
        FOR_EACH (need, fit->cards) need->fits = true;
    }
    free_sizing(&lean);
}

void try_resuming(struct trial_runner *runner, struct fit_question question, struct sizing *sizing) {
    if (!sizing->fit.outlook.has_saved || !seems_to_resume(sizing->fit.cards.items[0].process) || is_interrupted())
        return;
    complain("the job may resume from what it saves, so it is stopped after that and started again");
    struct trial_runner twice = *runner;
    ARRAY(char *) words = {0};
    static const char twice_over[] = UNTIL_SAVED_VARIABLE "=1 \"$@\"; exec \"$@\"";
    for (const char *const *word = TEXTS("/bin/sh", "-c", twice_over, "sh"); *word; word++) PUSH(words, (char *)*word);
    for (char **word = runner->plan.command; *word; word++) PUSH(words, *word);
    PUSH(words, NULL);
    twice.plan.command = words.items;
    twice.plan.label = "resuming the job";
    question.is_resumed = true;
    struct sizing resumed = size_by(&twice, &question, NULL, true);
    uint64_t fresh = sizing->fit.cards.items[0].smallest_card;
    uint64_t peak = sizing->fit.cards.items[0].device->peak_in_use;
    bool needs_more = has_run(&resumed) && resumed.fit.cards.items[0].smallest_card > fresh &&
                      resumed.fit.cards.items[0].device->peak_in_use > peak + peak / 100;
    if (needs_more) {
        resumed.fit.from_fresh_start = fresh;
        FOR_EACH (need, resumed.fit.cards) need->users = (need->users + 1) / 2; /* each has been there twice */
        free_sizing(sizing);
        *sizing = resumed;
    } else {
        PUSH(sizing->fit.notes,
             format_text(has_run(&resumed) ? "Started again with what it had saved, it needed no more."
                                           : "Started again with what it had saved, it did not run."));
        free_sizing(&resumed);
    }
    free(words.items);
}

void try_other_cards(struct trial_runner *runner, const struct fit_question *first, const struct candidate *candidate,
                     struct fit *fit) {
    struct trial_runner other = *runner;
    other.plan.architecture = 0;
    other.plan.wants_report = other.plan.wants_names = false;
    const struct card_model *model;
    for (int i = 0; i < MOST_OTHER_CARDS && !is_interrupted() && (model = next_card_to_try(&fit->list)); i++) {
        complain("what the job takes may depend on the kind of card, so it runs again as on the %s", model->name);
        struct fit_question question = *first;
        question.card = (struct card_choice){first->card.count, model->capacity, model->context, .model = model};
        question.on_card = first->on_card || has_doubt(fit, "sizes_itself") ? model->capacity : 0;
        struct sizing sizing = size_by(&other, &question, candidate, true);
        add_card_trial(&fit->list, model, has_run(&sizing) ? &sizing.fit.list : NULL);
        free_sizing(&sizing);
    }
    runner->trials = other.trials;
}

void free_sizing(struct sizing *sizing) {
    free_fit(&sizing->fit);
    drop_trial(sizing->trial);
    free(sizing->choice.name);
}
