#include "fix/search.h"

#include "base/complain.h"
#include "base/system.h"
#include "base/text.h"
#include "fix/editor.h"
#include "fix/learning.h"
#include "fix/settings.h"
#include "fix/sizing.h"
#include "render/json/json.h"
#include "render/json/values.h"

enum { MOST_CHANGED_TRIALS = 9, TRIALS_FOR_ALTERNATIVES = 2, MOST_COMBINED = 4, FIRST_COSTLY_RANK = 9 };

static uint64_t cost_of(const json_t *job) {
    enum { COST_OF_OTHER_RESULTS = 3 };
    return number_of(job, "rank") + (json_is_true(json_object_get(job, "is_lossy")) ? COST_OF_OTHER_RESULTS : 0);
}

static int compare_jobs(const json_t *a, const json_t *b) { return COMPARE(cost_of(a), cost_of(b)); }

static int best_first(const void *a, const void *b) {
    const struct attempt *first = a, *second = b;
    int order = COMPARE(first->result != RESULT_FITS, second->result != RESULT_FITS);
    if (!order) order = COMPARE(first->result != RESULT_TIGHT, second->result != RESULT_TIGHT);
    if (!order && first->result == RESULT_FITS) order = compare_jobs(first->job, second->job);
    return order ? order : COMPARE(first->trial_number, second->trial_number);
}

static void enqueue(json_t *queue, json_t *job) {
    size_t at = 0;
    while (at < json_array_size(queue) && compare_jobs(json_array_get(queue, at), job) <= 0) at++;
    json_array_insert(queue, at, job);
}

static uint64_t events_in(const struct trial *trial) { return trial->run.subject ? trial->run.subject->events : 0; }

static const struct framework *failed_framework(const struct report *report) {
    return report->run.incident ? place_of(report->run.subject, report->run.incident->stack)->framework : NULL;
}

/* A job's `to_beat` is how far the one that it builds on got. */
static void enqueue_changes(json_t *queue, const struct trial_runner *runner, const json_t *job,
                            const struct trial *trial, json_t *question) {
    json_t *jobs = change_settings(runner, job, trial), *changed;
    /* The other remedies change the job's own code, which an engine's memory does not come from. */
    bool is_engines = json_array_size(jobs) && (trial->report.refuser || is_engine(failed_framework(&trial->report)));
    json_t *answer = is_engines ? NULL : ask_editor(runner, job, trial, json_incref(question));
    json_array_extend(jobs, json_object_get(answer, "jobs"));
    json_decref(question);
    size_t at;
    json_array_foreach (jobs, at, changed) {
        for (json_t *each = changed; each; each = json_object_get(each, "next"))
            SET(each, "to_beat", number(events_in(trial)));
        enqueue(queue, changed);
    }
    json_decref(jobs);
    json_decref(answer);
}

/* A change that got further is worth building on. Another way to write the same change would get no further. */
static void follow_up(json_t *queue, const struct trial_runner *runner, const struct attempt *attempt,
                      const struct trial *trial) {
    json_t *next = attempt->has_missed_line ? NULL : json_object_get(attempt->job, "next");
    bool has_helped =
        (attempt->result == RESULT_OUT_OF_MEMORY || attempt->result == RESULT_GROWS) &&
        (events_in(trial) > number_of(attempt->job, "to_beat") || json_object_get(attempt->job, "before"));
    if (next && !(has_helped && strcmp(text_of(next, "text"), text_of(attempt->job, "text")) == 0))
        json_array_insert(queue, 0, next);
    else if (has_helped && json_array_size(json_object_get(attempt->job, "kinds")) < MOST_COMBINED)
        enqueue_changes(queue, runner, attempt->job, trial, json_object());
}

static bool is_worth_a_trial(const struct search *search, const json_t *job) {
    FOR_EACH (attempt, search->attempts) {
        if (json_equal(json_object_get(attempt->job, "edit"), json_object_get(job, "edit")) &&
            json_equal(json_object_get(attempt->job, "command"), json_object_get(job, "command")))
            return false;
        json_t *kinds = json_object_get(job, "kinds");
        if (attempt->result == RESULT_FITS && strcmp(json_string_value(json_array_get(kinds, 0)), "offload") == 0)
            return false;
        if (attempt->result == RESULT_FITS && compare_jobs(attempt->job, job) <= 0 &&
            (json_array_size(kinds) > 1 || json_equal(kinds, json_object_get(attempt->job, "kinds")) ||
             (number_of(job, "rank") >= FIRST_COSTLY_RANK && number_of(attempt->job, "rank") < FIRST_COSTLY_RANK / 2)))
            return false;
    }
    return true;
}

static void free_attempt(struct attempt *attempt) {
    json_decref(attempt->job);
    free(attempt->outcome);
}

/* A job that sizes itself runs there too. Any other fails, which shows what to change next. */
static void try_without_margin(struct attempt *tight, const struct trial *first, struct trial_runner *runner,
                               json_t *queue, const struct mark *mark) {
    struct trial_runner narrower = *runner;
    struct mark proven = *mark;
    proven.has_margin = true;
    narrower.plan.card.capacity -= margin_within(runner->plan.card.capacity);
    complain("trial %u: the same, on a card that is %d%% smaller", runner->trials + 1, MARGIN_PERCENT);
    struct trial *trial = try_past(&narrower, tight->job, mark);
    struct attempt attempt = judge(&narrower, tight->job, trial, &proven);
    if (attempt.result == RESULT_FITS) {
        free_attempt(tight);
        *tight = judge(runner, attempt.job, first, &proven);
    } else {
        follow_up(queue, runner, &attempt, trial);
    }
    runner->trials = narrower.trials;
    runner->longest_trial_ms = narrower.longest_trial_ms;
    free_attempt(&attempt);
    drop_trial(trial);
}

/* Returns how many more trials they are worth: none, if each is long. They must end as the first fix did. */
static unsigned look_for_alternatives(struct mark *mark, const struct trial *first_fix) {
    enum { SLACK_MS = 10000 };
    mark->ends_within_ms = 3 * first_fix->milliseconds + SLACK_MS;
    return first_fix->ending == TRIAL_FINISHED ? TRIALS_FOR_ALTERNATIVES : 0;
}

static void try_changes(struct search *search, struct trial_runner *runner, json_t *queue, struct mark *mark,
                        unsigned last_trial) {
    while (json_array_size(queue) && runner->trials < last_trial && !is_interrupted()) {
        json_t *job = json_incref(json_array_get(queue, 0));
        json_array_remove(queue, 0);
        if (is_worth_a_trial(search, job)) {
            complain("trial %u: %s", runner->trials + 1, text_of(job, "text"));
            struct trial *trial = try_past(runner, job, mark);
            PUSH(search->attempts, judge(runner, job, trial, mark));
            struct attempt *attempt = &LAST(search->attempts);
            if (attempt->trains_otherwise) SET(job, "is_lossy", json_true());
            if (attempt->result == RESULT_TIGHT && runner->trials < last_trial && !is_interrupted())
                try_without_margin(attempt, trial, runner, queue, mark);
            else if (attempt->result != RESULT_FITS)
                follow_up(queue, runner, attempt, trial);
            if (attempt->result == RESULT_FITS && !search->fixes++)
                last_trial = MINIMUM(last_trial, runner->trials + look_for_alternatives(mark, trial));
            drop_trial(trial);
        }
        json_decref(job);
    }
}

static bool is_leak(const struct report *report) {
    return report->cause == CAUSE_GROWTH || report->cause == CAUSE_UNUSED_GRAPH || report->cause == CAUSE_NONE;
}

static void measure(struct search *search, struct trial_runner *runner, const json_t *job, const struct mark *mark) {
    if (search->uncapped || is_interrupted() || search->unchanged->run.engine) return; /* it would take all the room */
    complain("trial %u: the job as it is, on a card with room for all that it would take", runner->trials + 1);
    search->uncapped = measure_need(runner, job, mark);
}

static bool is_measured(const struct search *search) {
    const struct trial *trial = search->uncapped;
    return trial && trial->report.run.device && (trial->ending == TRIAL_FINISHED || trial->ending == TRIAL_STOPPED);
}

static void find_need(struct search *search, struct trial_runner *runner, json_t *job, const struct mark *mark) {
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
    try_other_cards(runner, &question, job, need);
}

static void mend(struct search *search, struct trial_runner *runner, json_t *job) {
    const struct report *report = &search->unchanged->report;
    unsigned last_trial = runner->trials + MOST_CHANGED_TRIALS;
    struct mark mark = {report->run.subject->steps, search->unchanged->milliseconds,
                        is_leak(report) ? report->growth_per_step : 0, report->phase == PHASE_EVALUATION,
                        .allocations = report->run.subject->allocations};
    if (search->is_by_rate) /* there is no failure to get past, only a rate to see */
        mark = (struct mark){MINIMUM(mark.steps, STEPS_FOR_A_RATE), 0, mark.growth_per_step, .allocations = 0};
    mark.catching = search->is_caught ? MAY_NOT_CATCH : has_backed_off(&report->run) ? MAY_BACK_OFF : MAY_CATCH;
    json_t *queue = json_array(), *question = json_pack("{so}", "capacity", number(runner->plan.card.capacity));
    if (report->cause == CAUSE_WORKING_SET || report->cause == CAUSE_LARGE_REQUEST) measure(search, runner, job, &mark);
    if (is_measured(search)) {
        SET(question, "need", report_value(&search->uncapped->report, false));
        mark.optimizer_steps = optimizer_steps_in(&search->uncapped->report.run);
        mark.has_more_steps = search->uncapped->ending != TRIAL_FINISHED;
    }
    enqueue_changes(queue, runner, job, search->unchanged, question);
    try_changes(search, runner, queue, &mark, last_trial);
    json_decref(queue);
    SORT(search->attempts, best_first);

    if (search->fixes || mark.growth_per_step) return; /* no card holds a leak */
    measure(search, runner, job, &mark);
    if (is_measured(search)) find_need(search, runner, job, &mark);
}

static void try_unchanged(struct search *search, struct trial_runner *runner, const json_t *job,
                          const struct mark *recorded) {
    drop_trial(search->unchanged);
    search->unchanged = reproduce(runner, job, recorded);
    const struct report *report = &search->unchanged->report;
    bool is_running = search->unchanged->ending == TRIAL_STOPPED || search->unchanged->ending == TRIAL_TIMED_OUT;
    bool has_failed = has_run_out(report);
    search->is_by_rate = is_running && !has_failed && (recorded->growth_per_step || !recorded->steps) &&
                         report->growth_per_step > recorded->growth_per_step / 2;
    search->is_caught = !search->is_by_rate && turn_to_caught(search->unchanged);
    search->is_reproduced = has_failed || search->is_by_rate || search->is_caught;
}

/* A trial teaches only as far as it gets, so one that failed too soon may take a second correction. */
static void learn(struct search *search, struct trial_runner *runner, const json_t *job, struct twin *twin) {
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
        try_unchanged(search, runner, job, &twin->mark);
    }
    search->learned_workspaces = count_corrections(&twin->lessons);
}

struct search search_for_fixes(struct trial_runner *runner, json_t *job, struct twin *twin) {
    uint64_t start = steady_clock_ms();
    struct search search = {0};
    complain("trial 1: the job as it is");
    try_unchanged(&search, runner, job, twin ? &twin->mark : &(struct mark){0});
    if (twin && runner->plan.card.lessons) learn(&search, runner, job, twin);
    const struct run *run = &search.unchanged->run;
    if (run->device) {
        struct estimates estimates = weigh_estimates(run->subject, run->device, &runner->plan.card);
        search.has_modelled_convolution = estimates.has_modelled_convolution;
        free_estimates(&estimates);
    }
    if (search.is_reproduced && !is_interrupted()) mend(&search, runner, job);
    search.milliseconds = steady_clock_ms() - start;
    return search;
}

void free_search(struct search *search) {
    FOR_EACH (attempt, search->attempts) free_attempt(attempt);
    free(search->attempts.items);
    free_fit(&search->need);
    drop_trial(search->unchanged);
    drop_trial(search->uncapped);
}
