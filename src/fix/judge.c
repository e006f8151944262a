#include "fix/judge.h"

#include "base/text.h"
#include "fix/crash.h"
#include "passes/exceptions.h"
#include "passes/growth.h"
#include "trial/patience.h"
#include "trial/progress.h"

#include <inttypes.h>
#include <sys/wait.h>

enum {
    SHORTEST_RUN_MS = 120000, /* much of what a change can break shows only later, so a short job runs to its end */
    TIME_TO_END_MS = 20000,   /* beyond the failure, if the trial has been taken to its later steps */
    TIME_FOR_A_RATE_MS = 15000,
    TIME_FOR_A_FAILURE_MS = 45000,
    SMALLEST_LEAK = 16384,
    STEPS_TO_LAST = 1000,
};

const char *const result_keys[] = {"fits", "out_of_memory", "grows", "broke", "unproven", "tight"};

/* An engine loads layer after layer, captures graph after graph, and bounds its own cache. None of that goes on. */
static bool is_engines_start_up(const struct process *process, const struct site *site) {
    for (uint32_t stack = site->last_stack; stack; stack = place_of(process, stack)->next_of_site) {
        const struct place *place = place_of(process, stack);
        if (!is_engine(place->framework) || (place->phase != PHASE_LOADING && place->category != CATEGORY_KV_CACHE))
            return false;
    }
    return true;
}

/* The steepest of any card. Where a leak is the fault, it may be anywhere. */
static uint64_t growth_in(const struct run *run, const struct mark *mark) {
    uint64_t most = 0;
    FOR_EACH (process, run->processes) {
        FOR_EACH_DEVICE (device, *process) {
            struct growth growth = measure_growth(device);
            double per_turn = 0;
            FOR_EACH (each, growth.sites)
                if (mark->growth_per_step || !is_engines_start_up(*process, each->history->site))
                    per_turn += each->per_turn;
            RAISE(most, (uint64_t)(per_turn * MAXIMUM(named_state(device)->turns_in_step, 1)));
            free(growth.sites.items);
        }
    }
    return most;
}

static uint64_t steps_in(const struct run *run) {
    uint64_t most = 0;
    FOR_EACH (process, run->processes) RAISE(most, (*process)->steps);
    return most;
}

/* The first, or NULL. Where lines cannot be watched, only a job that ran to its end passes. */
static const char *missed_line(const struct run *run, const json_t *watched, bool has_finished) {
    if (!json_array_size(watched)) return NULL;
    uint64_t reached = 0;
    bool is_probed = false;
    FOR_EACH (process, run->processes) {
        struct progress progress = read_progress(*process);
        reached |= progress.reached_lines;
        is_probed |= progress.is_probed;
    }
    for (size_t at = 0; at < json_array_size(watched) && (is_probed || !has_finished); at++, reached >>= 1)
        if (!(reached & 1)) return json_string_value(json_object_get(json_array_get(watched, at), "where"));
    return NULL;
}

static bool has_caught(const struct run *run) {
    FOR_EACH (process, run->processes)
        if (find_caught_failure(*process)) return true;
    return false;
}

static bool catches_too_much(const struct run *run, const struct mark *mark) {
    return mark->catching == MAY_NOT_CATCH ? has_caught(run) : mark->catching == MAY_CATCH && has_backed_off(run);
}

bool turn_to_caught(struct trial *trial) {
    if (has_run_out(&trial->report) || !has_caught(&trial->run)) return false;
    trial->options.shows_caught = true;
    struct report report;
    char *problem = make_report(&report, &trial->options);
    bool is_shown = !problem && has_run_out(&report);
    free_report(&report);
    free(problem);
    if (!is_shown) return false;
    free_report(&trial->report);
    free(make_report(&trial->report, &trial->options));
    return true;
}

static uint64_t room_in(const struct run *run) { return run->device ? run->device->peak.ledger[ROW_FREE] : 0; }

static uint64_t least_spare(const struct run *run) {
    uint64_t least = UINT64_MAX;
    FOR_EACH (process, run->processes)
        FOR_EACH_DEVICE (device, *process)
            if (device->peak_allocated)
                least = MINIMUM(least, device->peak.ledger[ROW_FREE] + device->peak.ledger[ROW_CACHED]);
    return least == UINT64_MAX ? 0 : least;
}

enum headway { STILL_LOOKING, NOT_LOOKING, HAS_SEEN_EPOCH };

/* The last, once training has gone on after its data and whatever follows that. */
static enum headway headway_of(const struct run *run) {
    bool is_open = false, has_seen_epoch = false;
    FOR_EACH (process, run->processes) {
        struct ahead ahead = read_ahead(*process);
        is_open |= (*process)->is_alive && is_looking(&ahead);
        FOR_EACH (look, ahead.looks) has_seen_epoch |= look->trains && look > main_look(&ahead) && ahead.skips.count;
        free_ahead(&ahead);
    }
    return is_open ? STILL_LOOKING : has_seen_epoch ? HAS_SEEN_EPOCH : NOT_LOOKING;
}

static bool has_shown_failure(const struct run *run, uint64_t milliseconds, void *context) {
    const struct mark *recorded = context;
    uint64_t steps = steps_in(run);
    if (run->engine && !recorded->growth_per_step) return false; /* its start-up is long, and made of many passes */
    if (milliseconds < (recorded->growth_per_step ? TIME_FOR_A_RATE_MS : TIME_FOR_A_FAILURE_MS) ||
        run->outcome == OUTCOME_FAILURE)
        return false;
    if (!recorded->growth_per_step && has_backed_off(run) && steps > recorded->steps) return true;
    enum headway headway = headway_of(run);
    if (headway == HAS_SEEN_EPOCH) return true;
    if (recorded->steps && steps > 2 * recorded->steps + STEPS_BEYOND && headway != STILL_LOOKING) return true;
    uint64_t rate =
        steps < STEPS_FOR_A_RATE || (recorded->steps && !recorded->growth_per_step) ? 0 : growth_in(run, recorded);
    /* One that will soon fail may as well. */
    return rate && rate >= (recorded->growth_per_step ? recorded->growth_per_step / 2 + 1 : SMALLEST_LEAK) &&
           room_in(run) / rate > steps / 2;
}

struct trial *reproduce(struct trial_runner *runner, const struct candidate *candidate, const struct mark *recorded) {
    struct trial_plan plan = runner->plan;
    plan.has_shown_enough = has_shown_failure;
    plan.context = (void *)recorded;
    return try_candidate(runner, plan, candidate);
}

static struct mark stretched(const struct mark *mark, const struct candidate *candidate) {
    struct mark longer = *mark;
    longer.watched = candidate->writing.watched;
    longer.steps *= candidate->stretch;
    longer.growth_per_step /= candidate->stretch;
    return longer;
}

bool is_past(const struct run *run, const struct mark *mark) {
    bool has_trained = false, has_evaluated = false;
    if (steps_in(run) < mark->steps + STEPS_BEYOND) return false;
    FOR_EACH (process, run->processes) {
        struct progress progress = read_progress(*process);
        /* The optimizer's state comes with its first step, however many passes lead up to that. */
        if ((*process)->backward_nodes && progress.optimizer_steps < 3 &&
            (*process)->steps < mark->steps + STEPS_TO_LAST)
            return false;
        has_trained |= progress.optimizer_steps > 0;
        has_evaluated |= progress.evaluation_passes >= STEPS_BEYOND || progress.has_resumed_training;
    }
    return (!mark->is_in_evaluation || !has_trained || has_evaluated) &&
           (!mark->is_after_skipping || headway_of(run) != STILL_LOOKING);
}

/* A short job runs to its end, which shows all that it needs. */
static bool is_just_past(const struct run *run, uint64_t milliseconds, void *context) {
    const struct mark *mark = context;
    return is_past(run, mark) && milliseconds >= MINIMUM(4 * mark->milliseconds,
                                                         mark->milliseconds + (has_shown_later_steps(run, STEPS_BEYOND)
                                                                                   ? TIME_TO_END_MS / 4
                                                                                   : TIME_FOR_A_FAILURE_MS));
}

static bool is_well_past(const struct run *run, uint64_t milliseconds, void *context) {
    const struct mark *mark = context;
    if (run->outcome != OUTCOME_FAILURE && milliseconds > mark->milliseconds && catches_too_much(run, mark))
        return true;
    if (mark->ends_within_ms || run->outcome == OUTCOME_FAILURE || milliseconds < mark->milliseconds + TIME_TO_END_MS)
        return false;
    enum headway headway = headway_of(run);
    bool has_shown_all =
        headway == HAS_SEEN_EPOCH || (!mark->growth_per_step && has_shown_later_steps(run, STEPS_BEYOND));
    uint64_t least = MAXIMUM(SHORTEST_RUN_MS, 2 * mark->milliseconds) * (headway == STILL_LOOKING ? 3 : 1);
    return (has_shown_all || milliseconds >= least) && is_past(run, mark) && !missed_line(run, mark->watched, false);
}

struct trial *try_past(struct trial_runner *runner, const struct candidate *candidate, const struct mark *mark) {
    struct mark goal = stretched(mark, candidate);
    struct trial_plan plan = runner->plan;
    if (mark->ends_within_ms) plan.seconds = (unsigned)MINIMUM(plan.seconds, mark->ends_within_ms / 1000);
    plan.has_shown_enough = is_well_past;
    plan.context = &goal;
    plan.look.least *= candidate->stretch;
    plan.look.whole_seconds = mark->is_after_skipping ? 0 : TIME_TO_END_MS / 1000;
    struct trial *trial = try_candidate(runner, plan, candidate);
    if (catches_too_much(&trial->run, mark)) turn_to_caught(trial);
    return trial;
}

static struct trial *try_with_room(struct trial_runner *runner, const struct candidate *candidate,
                                   const struct mark *mark, __typeof__(is_well_past) *has_shown_enough) {
    struct trial_plan plan = runner->plan;
    plan.look.room = mark->is_after_skipping ? excess(plan.card.capacity, plan.card.context) : 0;
    plan.card.capacity = LARGEST_SIMULATED_CARD;
    plan.wants_names = false;
    plan.has_shown_enough = has_shown_enough;
    plan.context = (void *)mark;
    return try_candidate(runner, plan, candidate);
}

struct trial *measure_need(struct trial_runner *runner, const struct candidate *candidate, const struct mark *mark) {
    return try_with_room(runner, candidate, mark, is_just_past);
}

struct trial *run_with_room(struct trial_runner *runner, const struct candidate *candidate, const struct mark *mark) {
    return try_with_room(runner, candidate, mark, is_well_past);
}

char *describe_mishap(const struct trial *trial) {
    char *text = NULL, *stuck = why_stuck(trial);
    if (trial->ending == TRIAL_NETWORK_DENIED)
        append_text(&text, "It ended for want of the network, which --allow-network gives it: %s", trial->denial);
    else if (trial->ending == TRIAL_WRITE_DENIED)
        append_text(&text, "It ended on a denied write, which --allow-write PATH permits: %s", trial->denial);
    else if (trial->ending == TRIAL_HOST_FULL)
        append_text(&text, "It was stopped, as this machine was running out of RAM.");
    else if (trial->ending == TRIAL_INTERRUPTED)
        append_text(&text, "It was interrupted.");
    else if (trial->ending == TRIAL_TIMED_OUT)
        append_text(&text, "Time ran out after %" PRIu64 " passes. %s", steps_in(&trial->run),
                    stuck ? stuck : "Raise --timeout.");
    else
        append_text(&text, "It failed with %s %d%s%s", WIFSIGNALED(trial->status) ? "signal" : "exit status",
                    WIFSIGNALED(trial->status) ? WTERMSIG(trial->status) : WEXITSTATUS(trial->status),
                    trial->last_words ? ": " : ".", trial->last_words ? trial->last_words : "");
    free(stuck);
    return text;
}

static void append_estimates(char **text, const struct run *run, const struct card_choice *card) {
    struct estimates estimates = weigh_estimates(run->subject, run->device, card);
    if (estimates.workspace_doubt) append_text(text, " %s", estimates.workspace_doubt);
    if (estimates.card_doubt) append_text(text, " %s", estimates.card_doubt);
    free_estimates(&estimates);
}

static void append_coverage(char **text, const struct trial *trial) {
    struct ahead ahead = read_ahead(trial->report.run.subject);
    const struct look *data = main_look(&ahead);
    char *coverage = data && ahead.skips.count && data->ending != LOOK_ONE_SHAPE ? describe_coverage(data) : NULL;
    if (coverage) append_text(text, " It ran the largest of %s.", coverage);
    if (trial->has_failed_to_skip && trial->ending != TRIAL_FINISHED)
        append_text(text, " It failed when it was taken to later steps, and this trial may not have got there.");
    free(coverage);
    free_ahead(&ahead);
}

static char *describe_success(const struct attempt *attempt, const struct trial *trial, const struct mark *goal,
                              uint64_t rate) {
    const struct run *run = &trial->report.run;
    char *text =
        format_text("It %s, with a peak of %s", attempt->result == RESULT_FITS ? "fits" : "only just gets through",
                    SIZE(run->engine ? run->device->peak_in_use : attempt->peak_allocated));
    if (rate >= SMALLEST_LEAK && (goal->growth_per_step || !attempt->has_finished))
        append_text(&text, " that grows by only %s a step", SIZE(rate));
    else if (goal->growth_per_step)
        append_text(&text, " that no longer grows");
    if (attempt->has_finished)
        append_text(&text, ", and ran to its end%s.", has_skipped(run) ? " with steps skipped" : "");
    else if (trial->is_waiting)
        append_text(&text, ". It was stopped once it had started and took no more, so requests are untested.");
    else
        append_text(&text, ". It was stopped after %" PRIu64 " passes, so what comes later is untested.",
                    steps_in(run));
    append_coverage(&text, trial);
    char *doubt = describe_made_up_shape(run);
    if (doubt) append_text(&text, " %s", doubt);
    free(doubt);
    return text;
}

/* An error in the job's handler for a failed allocation is the edit's doing, unless the job as it is ended so too. */
static bool has_crashed(const struct trial *trial, const struct mark *mark) {
    const struct report *report = &trial->report;
    if (trial->ending != TRIAL_FAILED || !report->run.subject || report->refuser) return false;
    const char *exception = uncaught_exception(&report->run.subject->catalog);
    if (!exception || !ends_on_other_matter(report->run.subject)) return report->run.is_survived;
    return !mark->exception || !differ_only_in_numbers(exception, mark->exception);
}

struct attempt judge(const struct trial_runner *runner, const struct candidate *candidate, const struct trial *trial,
                     const struct mark *mark) {
    const struct run *run = &trial->report.run;
    struct mark goal = stretched(mark, candidate);
    struct attempt attempt = {candidate, .results.sameness = RESULTS_UNCHECKED,
                              .has_finished = trial->ending == TRIAL_FINISHED, .trial_number = runner->trials};
    FOR_EACH (process, run->processes)
        FOR_EACH_DEVICE (device, *process) RAISE(attempt.peak_allocated, device->peak_allocated);
    attempt.spare = least_spare(run);
    uint64_t rate = growth_in(run, &goal);
    bool is_running = trial->ending == TRIAL_STOPPED || trial->ending == TRIAL_TIMED_OUT;
    bool still_grows = (goal.growth_per_step && rate > goal.growth_per_step / 10) ||
                       (is_running && rate * STEPS_TO_LAST > room_in(run));
    const char *missed = missed_line(run, goal.watched, attempt.has_finished);
    if (has_run_out(&trial->report) && !has_crashed(trial, mark)) {
        attempt.result = RESULT_OUT_OF_MEMORY;
        attempt.outcome =
            run->is_survived ? format_text("It still runs out of memory, and goes on only because it catches that.")
            : run->engine    ? format_text("It still runs out of memory.")
            : step_skipped_to(run)
                ? format_text("It still runs out of memory, at step %s.", GROUPED(step_skipped_to(run)))
                : format_text("It still runs out of memory, in pass %" PRIu64 ".", MAXIMUM(steps_in(run), 1));
    } else if (mark->crash && have_same_crash(trial, mark->crash) && is_past(run, &goal) && !still_grows && !missed) {
        attempt.result = RESULT_UNPROVEN;
        attempt.ends_on_crash = true;
        attempt.outcome = format_text("It gets past the lack of memory, with a peak of %s, and then crashes as the "
                                      "unchanged job does. What follows is untested.",
                                      SIZE(attempt.peak_allocated));
    } else if (!attempt.has_finished && !trial->is_waiting &&
               (mark->ends_within_ms || !is_running || !is_past(run, &goal))) {
        attempt.result = trial->ending == TRIAL_FAILED ? RESULT_BROKE : RESULT_UNPROVEN;
        attempt.outcome = trial->ending == TRIAL_TIMED_OUT && mark->ends_within_ms
                              ? format_text("It was stopped, as it took far longer than the first fix.")
                              : describe_mishap(trial);
        char *reason = blame_simulator(trial);
        if (attempt.result == RESULT_BROKE) append_text(&attempt.outcome, "%s", reason);
        free(reason);
    } else if (!attempt.peak_allocated || run->subject->allocations < mark->allocations / 4) {
        attempt.result = RESULT_BROKE;
        attempt.outcome = format_text("It ends without doing its work.");
    } else if (still_grows) {
        attempt.result = RESULT_GROWS;
        attempt.outcome = format_text("Memory still grows, by %s a step.", SIZE(rate));
    } else if (missed) {
        attempt.result = RESULT_UNPROVEN;
        attempt.has_missed_line = true;
        attempt.outcome = format_text("It fits, but could break %s, which the trial never reached.%s", missed,
                                      attempt.has_finished ? "" : " Raise --timeout.");
    } else {
        char *tightness = mark->has_margin ? NULL : why_tight(run, runner->plan.card.capacity);
        if (tightness) attempt.result = RESULT_TIGHT;
        /* The margin has been shown to be there, so a higher peak was only a workspace that took what was free. */
        if (!tightness && !run->engine) RAISE(attempt.spare, margin_within(runner->plan.card.capacity));
        attempt.outcome = describe_success(&attempt, trial, &goal, rate);
        if (tightness) append_text(&attempt.outcome, " %s", tightness);
        append_estimates(&attempt.outcome, run, &runner->plan.card);
        free(tightness);
    }
    return attempt;
}

void free_attempt(struct attempt *attempt) {
    free(attempt->outcome);
    free(attempt->results.text);
}
