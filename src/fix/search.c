#include "fix/search.h"

#include "base/complain.h"
#include "base/system.h"
#include "base/text.h"
#include "fix/learning.h"
#include "fix/own_words.h"
#include "fix/trying.h"
#include "fix/variations.h"
#include "trial/progress.h"

static bool is_leak(const struct report *report) {
    return report->cause == CAUSE_GROWTH || report->cause == CAUSE_UNUSED_GRAPH || report->cause == CAUSE_NONE;
}

static void measure(struct search *search, struct trial_runner *runner, const struct mark *mark) {
    if (search->uncapped || is_interrupted() || search->unchanged->run.engine) return; /* it would take all the room */
    complain("trial %u: the job as it is, on a card with room for all that it would take", runner->trials + 1);
    search->uncapped = measure_need(runner, search->original, mark);
}

static bool is_measured(const struct search *search) {
    const struct trial *trial = search->uncapped;
    return trial && trial->report.run.device && (trial->ending == TRIAL_FINISHED || trial->ending == TRIAL_STOPPED);
}

static void look_for_crash(struct search *search, struct trial_runner *runner) {
    struct trial_plan plan = plan_for_candidate(runner->plan, search->original);
    if (search->uncapped) plan.card.capacity = LARGEST_SIMULATED_CARD;
    if (search->is_reproduced && !search->uncapped) return;
    const struct trial *trial = search->uncapped ? search->uncapped : search->unchanged;
    if (!search->crash.facts) search->crash = examine_crash(runner, plan, trial);
}

/* The changes that crashed may have got further than the unchanged job has been run. */
static void look_for_later_crash(struct search *search, struct trial_runner *runner, const struct mark *mark) {
    bool has_broken = false;
    FOR_EACH (attempt, search->attempts) has_broken |= attempt->result == RESULT_BROKE;
    if (!has_broken || is_interrupted() || search->unchanged->run.engine ||
        (search->uncapped && search->uncapped->ending != TRIAL_STOPPED))
        return;
    complain("trial %u: the job as it is, with room, to see whether it crashes too", runner->trials + 1);
    drop_trial(search->uncapped);
    search->uncapped = run_with_room(runner, search->original, mark);
}

static void find_need(struct search *search, struct trial_runner *runner, const struct mark *mark) {
    struct card_choice card = runner->plan.card;
    struct fit_question question = {2, card, runner->plan.seconds, .least_passes = mark->steps + STEPS_BEYOND};
    struct fit *need = &search->need;
    *need = size_job(search->uncapped, &question);
    if (!need->cards.count) return;
    /* A twin lacks what others held of the real card. */
    need->list.too_small = MAXIMUM(card.capacity, card.model ? card.model->capacity : 0);
    if (need->fits || need->is_tight) { /* yet it has failed there, so only a trial on a card itself can tell */
        need->fits = need->is_tight = need->cards.items[0].fits = false;
        need->cards.items[0].smallest_card = card.capacity + 2 * MIB;
        need->is_lower_bound = true;
        FOR_EACH (each, need->list.all) each->is_tried = false;
        question.on_card = card.capacity;
    }
    try_other_cards(runner, &question, search->original, need);
}

/* A new string: the user's template with the value that `fit` would recommend; or NULL. */
static char *fill_template(struct trial_runner *runner, const struct candidate *original) {
    struct trial_plan plan = runner->plan;
    struct fit_question question = {STEPS_BEYOND, plan.card, .seconds = plan.seconds};
    struct sizing sizing = size_variation(runner, &question, original->writing.command.items, TEXTS(NULL));
    char *words = sizing.choice.recommended ? filled_template(runner->vary, sizing.choice.recommended) : NULL;
    if (!words) complain("no value was found for %s with which the job fits", runner->vary);
    free_sizing(&sizing);
    runner->plan = plan;
    runner->vary = NULL;
    return words;
}

static void mend(struct search *search, struct trial_runner *runner) {
    const struct report *report = &search->unchanged->report;
    struct mark mark = {report->run.subject->steps, search->unchanged->milliseconds,
                        is_leak(report) ? report->growth_per_step : 0, report->phase == PHASE_EVALUATION,
                        .allocations = report->run.subject->allocations};
    if (report->phase == PHASE_LOADING && !report->run.subject->backward_nodes && !mark.growth_per_step)
        mark.steps = 0;     /* they were the turns of a loop over weights */
    if (search->is_by_rate) /* there is no failure to get past, only a rate to see */
        mark = (struct mark){MINIMUM(mark.steps, STEPS_FOR_A_RATE), 0, mark.growth_per_step, .allocations = 0};
    if (mark.growth_per_step) runner->plan.look.steps = 0;
    RAISE(runner->plan.look.least, search->skipped_to + STEPS_BEYOND);
    mark.is_after_skipping = search->skipped_to;
    mark.catching = search->is_caught ? MAY_NOT_CATCH : has_backed_off(&report->run) ? MAY_BACK_OFF : MAY_CATCH;
    mark.exception = uncaught_exception(&report->run.subject->catalog);
    if (report->cause == CAUSE_WORKING_SET || report->cause == CAUSE_LARGE_REQUEST) measure(search, runner, &mark);
    look_for_crash(search, runner);
    if (search->crash.facts && is_past(&search->uncapped->run, &mark)) mark.crash = search->uncapped;
    if (search->crash.facts && !search->crash.doubt && !mark.crash) return;
    char *words = is_template(runner->vary) ? fill_template(runner, search->original) : NULL;
    if (words) PUSH(runner->tries, words);
    bool has_need = is_measured(search) || (search->crash.facts && search->uncapped->report.run.device);
    try_changes(search, runner, has_need ? search->uncapped : NULL, mark);
    runner->tries.count -= words != NULL;
    free(words);
    if (search->fixes) {
        free_crash(&search->crash); /* the fix avoids it */
        return;
    }
    look_for_later_crash(search, runner, &mark);
    if (!mark.growth_per_step) measure(search, runner, &mark);
    look_for_crash(search, runner);
    if (mark.growth_per_step) return; /* no card holds a leak */
    if (is_measured(search)) find_need(search, runner, &mark);
}

static void try_unchanged(struct search *search, struct trial_runner *runner, const struct mark *recorded) {
    drop_trial(search->unchanged);
    search->unchanged = reproduce(runner, search->original, recorded);
    const struct report *report = &search->unchanged->report;
    bool is_running = search->unchanged->ending == TRIAL_STOPPED || search->unchanged->ending == TRIAL_TIMED_OUT;
    bool has_failed = has_run_out(report);
    search->is_by_rate = is_running && !has_failed && (recorded->growth_per_step || !recorded->steps) &&
                         report->growth_per_step > recorded->growth_per_step / 2;
    search->is_caught = !search->is_by_rate && turn_to_caught(search->unchanged);
    search->is_reproduced = has_failed || search->is_by_rate || search->is_caught;
    search->skipped_to = step_skipped_to(&report->run);
}

/* A failure may take every step before it, as when the cache falls to pieces. */
static void try_every_step(struct search *search, struct trial_runner *runner, const struct mark *recorded) {
    enum trial_ending ending = search->unchanged->ending;
    if (search->is_reproduced || is_interrupted() || (ending != TRIAL_FINISHED && ending != TRIAL_STOPPED) ||
        !has_skipped(&search->unchanged->run))
        return;
    complain("trial %u: the job as it is, with no step skipped", runner->trials + 1);
    runner->plan.look.steps = 0;
    try_unchanged(search, runner, recorded);
}

/* A trial teaches only as far as it gets, so one that failed too soon may take a second correction. */
static void learn(struct search *search, struct trial_runner *runner, struct twin *twin) {
    enum { MOST_CORRECTED_TRIALS = 2 };
    for (int i = 0;; i++) {
        const struct report *report = &search->unchanged->report;
        search->likeness = compare_failures(&twin->recorded, report);
        bool is_same =
            is_same_failure(&search->likeness) && search->likeness.twins.step == search->likeness.recorded.step;
        if (!learn_workspaces(&twin->lessons, &twin->recorded.run, &search->unchanged->run) || is_same ||
            search->is_by_rate || i == MOST_CORRECTED_TRIALS || is_interrupted())
            break;
        complain("trial %u: the job as it is, with the workspaces that the real card had", runner->trials + 1);
        try_unchanged(search, runner, &twin->mark);
    }
    search->learned_workspaces = count_corrections(&twin->lessons);
}

struct search search_for_fixes(struct trial_runner *runner, const struct candidate *original, struct twin *twin) {
    uint64_t start = steady_clock_ms();
    struct search search = {.original = original};
    complain("trial 1: the job as it is");
    try_unchanged(&search, runner, twin ? &twin->mark : &(struct mark){0});
    if (twin && runner->plan.card.lessons) learn(&search, runner, twin);
    try_every_step(&search, runner, twin ? &twin->mark : &(struct mark){0});
    const struct run *run = &search.unchanged->run;
    if (run->device) {
        struct estimates estimates = weigh_estimates(run->subject, run->device, &runner->plan.card);
        search.has_modelled_convolution = estimates.has_modelled_convolution;
        free_estimates(&estimates);
    }
    if (search.is_reproduced && !is_interrupted()) mend(&search, runner);
    if (!search.is_reproduced) look_for_crash(&search, runner);
    search.milliseconds = steady_clock_ms() - start;
    return search;
}

void free_search(struct search *search) {
    FOR_EACH (attempt, search->attempts) free_attempt(attempt);
    free(search->attempts.items);
    free(search->untested.items);
    free_unwritten(&search->unwritten);
    free_fit(&search->need);
    free_crash(&search->crash);
    drop_trial(search->unchanged);
    drop_trial(search->uncapped);
}
