#include "fix/trying.h"

#include "base/complain.h"
#include "fix/effect.h"
#include "fix/own_words.h"
#include "passes/lean_peak.h"

enum { MOST_TRIALS = 10, TRIALS_FOR_ALTERNATIVES = 2, MOST_COMBINED = 4 };

/* Where the job that a change was added to failed. */
struct failing {
    uint64_t events, requested;
    struct allocations before;
};

struct trying {
    struct search *search;
    struct trial_runner *runner;
    struct trial_facts facts;
    struct mark mark;
    ARRAY(struct waiting {
        const struct candidate *candidate;
        struct failing to_beat;
    })
    queue;                         /* best first */
    const struct candidate *plain; /* a setting that is tried whatever else is found, or NULL */
    bool is_plain_no_worse;
    unsigned last_trial;
    unsigned last_alternative;               /* the trial up to which a fix that is in hand may get company */
    struct original_results original[2];     /* with every step, and with steps skipped */
    ARRAY(const struct candidate *) ignored; /* by the job */
};

static struct failing failing_of(const struct trial *trial) {
    return (struct failing){trial->run.subject ? trial->run.subject->events : 0, trial->report.requested,
                            allocations_that_count(&trial->report.run)};
}

/* A setting that alters results may rank with those that keep them, but then weighs as much as the lightest patch. */
static unsigned expected_burden(const struct candidate *candidate) {
    return burden_of(candidate->added_time,
                     candidate->is_patch || (candidate->is_customary && candidate->alters_results));
}

static unsigned shown_burden(const struct attempt *fix) {
    double slowdown = fix->results.slowdown;
    return slowdown ? burden_of(slowdown - 1, fix->candidate->is_patch) : expected_burden(fix->candidate);
}

static int likelier_best_first(const struct candidate *first, const struct candidate *second) {
    int order = COMPARE(first->rank, second->rank);
    return order ? order : COMPARE(expected_burden(first), expected_burden(second));
}

/* What follows up on a trial goes before its equals, and what is new goes after them. */
static void enqueue(struct trying *trying, const struct candidate *candidate, struct failing to_beat, bool follows_up) {
    if (!candidate) return;
    struct waiting waiting = {candidate, to_beat};
    PUSH(trying->queue, waiting);
    struct waiting *place = &LAST(trying->queue);
    for (; place > trying->queue.items && likelier_best_first(place[-1].candidate, candidate) + follows_up > 0; place--)
        *place = place[-1];
    *place = waiting;
}

static void build_on(struct trying *trying, const struct candidate *base, const struct trial *trial) {
    struct proposals proposals = propose_changes(trying->runner, base, trial, trying->facts);
    struct unwritten_list *unwritten = count_changes(base) ? NULL : &trying->search->unwritten;
    struct failing failing = failing_of(trial);
    for (size_t at = 0; at < proposals.plan.changes.count && !is_interrupted();)
        enqueue(trying, write_next(&proposals, &at, unwritten), failing, false);
    free_proposals(&proposals);
}

static size_t count_watched(const struct candidate *candidate) { return json_array_size(candidate->writing.watched); }

/* A way that only adds to another's name, as split_summed does, mends its effect on results and nothing else. */
static const struct candidate *unlike_way(const struct candidate *tried) {
    const struct candidate *next = another_way(tried);
    while (next && starts_with(next->way, tried->way) && next->way[strlen(tried->way)] == '_') next = another_way(next);
    return next;
}

/* A change that fails elsewhere is worth taking further, and one that got further is worth building on. */
static void follow_up(struct trying *trying, const struct attempt *attempt, const struct trial *trial,
                      struct failing before) {
    const struct candidate *tried = attempt->candidate, *next = unlike_way(tried);
    struct failing now = failing_of(trial);
    bool is_short = attempt->result == RESULT_OUT_OF_MEMORY || attempt->result == RESULT_GROWS;
    bool has_helped = is_short && (now.events > before.events || tried->is_adjustable || tried->acts_late);
    if (is_short && (has_helped || now.requested != before.requested) && higher_dose(tried)) {
        next = higher_dose(tried);
    } else if (has_helped) {
        next = NULL;
        if (count_changes(tried) < MOST_COMBINED) build_on(trying, tried, trial);
    } else if (is_short && tried->is_workaround && now.events != before.events) {
        next = NULL; /* it took effect, and another way would save no more */
    } else if (attempt->has_missed_line) {
        while (next && count_watched(next) >= count_watched(tried)) next = another_way(next);
    } else if (!next && !is_short) {
        next = costlier_fallback(tried);
    }
    enqueue(trying, next, before, true);
}

/* Nothing is known against it. */
static bool is_settled(const struct attempt *attempt) {
    return attempt->result == RESULT_FITS && attempt->results.sameness != RESULTS_DIFFER;
}

static bool makes_needless(const struct attempt *attempt, const struct candidate *other) {
    const struct candidate *fix = attempt->candidate;
    bool is_needless_patch = other->is_patch && !fix->is_patch && expected_burden(other) >= shown_burden(attempt);
    return other->is_last_resort || (other->is_workaround && !fix->is_workaround) ||
           (fix->rank <= other->rank && (count_changes(other) > 1 || have_same_kinds(fix, other) || is_needless_patch));
}

/* By enough to be worth the trial of a long job. */
static bool promises_better(const struct candidate *other, const struct attempt *fix) {
    return other->rank <= fix->candidate->rank && fix->results.slowdown &&
           burden_of(other->added_time + 0.15, other->is_patch) < shown_burden(fix);
}

/* A change that altered results by itself does so on top of others too. */
static bool adds_same_change(const struct candidate *combined, const struct candidate *single) {
    return count_changes(combined) > 1 && count_changes(single) == 1 &&
           strcmp(last_kind(combined), last_kind(single)) == 0 && strcmp(combined->way, single->way) == 0;
}

/* A batch that is split inside its step keeps more than one that is lowered, but no more than that can be kept. */
static bool splits_no_better(const struct candidate *other, const struct attempt *fix) {
    const struct candidate *tried = fix->candidate;
    return fix->results.is_of_any_split && strcmp(last_kind(tried), "smaller_batch") == 0 &&
           have_same_kinds(tried, other) && (!tried->is_patch || (other->is_patch && starts_with(tried->way, "split")));
}

/* While every fix is known to change results, the search goes on for one that does not, however long the job. */
static bool is_worth_a_trial(const struct trying *trying, const struct candidate *candidate) {
    if (candidate->is_very_slow && trying->search->fixes) return false;
    if (candidate->is_always_tried || candidate == trying->plain) return true;
    bool is_wanted = !trying->search->fixes || !candidate->alters_results;
    FOR_EACH (attempt, trying->search->attempts) {
        if (are_same_job(attempt->candidate, candidate) || splits_no_better(candidate, attempt)) return false;
        bool is_rival = is_settled(attempt) || (attempt->result == RESULT_FITS && candidate->alters_results);
        if (is_rival && makes_needless(attempt, candidate)) return false;
        if (attempt->result == RESULT_FITS && !is_settled(attempt) && adds_same_change(candidate, attempt->candidate))
            return false;
        is_wanted &= !is_settled(attempt) || promises_better(candidate, attempt);
    }
    return is_wanted || trying->runner->trials < trying->last_alternative;
}

/* A job that sizes itself runs there too. Any other fails, which shows what to change next. */
static void try_without_margin(struct trying *trying, struct attempt *tight, const struct trial *first,
                               struct failing to_beat) {
    struct trial_runner *runner = trying->runner;
    uint64_t capacity = runner->plan.card.capacity;
    struct mark proven = trying->mark;
    proven.has_margin = true;
    complain("trial %u: the same, on a card that is %d%% smaller", runner->trials + 1, MARGIN_PERCENT);
    runner->plan.card.capacity -= margin_within(capacity);
    struct trial *trial = try_past(runner, tight->candidate, &trying->mark);
    struct attempt attempt = judge(runner, tight->candidate, trial, &proven);
    runner->plan.card.capacity = capacity;
    if (attempt.result == RESULT_FITS) {
        free_attempt(tight);
        *tight = judge(runner, attempt.candidate, first, &proven);
        tight->trial_number--;
    } else {
        follow_up(trying, &attempt, trial, to_beat);
    }
    free_attempt(&attempt);
    drop_trial(trial);
}

static bool is_past_failure(const struct run *run, const void *mark) { return is_past(run, mark); }

static void measure_results(struct trying *trying, struct attempt *fix, const struct trial *trial) {
    FOR_EACH (other, trying->search->attempts)
        if (fix->candidate->alters_results && other->result == RESULT_FITS &&
            (keeps_results(other->results.sameness) || (is_settled(other) && !other->candidate->alters_results)))
            return;
    if (fix->candidate->is_opaque) {
        fix->results.text = format_text("Results were not compared: only PyTorch's own operators can be followed.");
        return;
    }
    if (is_interrupted() || (fix->candidate->alters_results && trying->mark.is_after_skipping)) return;
    struct trial_plan plan = trying->runner->plan;
    plan.is_called_off = is_interrupted;
    /* Both runs must get the same batches. Where those are of another size, only the first steps can be compared. */
    bool skips = trying->mark.is_after_skipping && fix->candidate->stretch == 1;
    struct mark mark = trying->mark.is_after_skipping && !skips ? (struct mark){0} : trying->mark;
    plan.look.steps *= skips;
    struct results_question question = {trying->runner->sandbox,
                                        plan_for_candidate(plan, trying->search->original),
                                        plan_for_candidate(plan, fix->candidate),
                                        trial,
                                        is_past_failure,
                                        &mark};
    fix->results = compare_results(&trying->original[skips], &question);
}

/* A lower setting is simpler than the patch that was to keep results, if that does not, or is slow. */
static void offer_plain_setting(struct trying *trying, const struct attempt *fix, struct failing to_beat) {
    const struct candidate *plain = fix->candidate->is_patch ? costlier_fallback(fix->candidate) : NULL;
    if (!plain || plain->is_patch || trying->plain || (is_settled(fix) && fix->results.slowdown < 1.4)) return;
    trying->is_plain_no_worse = !is_settled(fix);
    PUSH(trying->queue, (struct waiting){0});
    memmove(trying->queue.items + 1, trying->queue.items, (trying->queue.count - 1) * sizeof(struct waiting));
    trying->queue.items[0] = (struct waiting){trying->plain = plain, to_beat};
}

/* Alternatives are worth a few trials if the job is short. They must end as the fix did. */
static void take_fix(struct trying *trying, const struct attempt *fix, const struct trial *trial,
                     struct failing to_beat) {
    enum { SLACK_MS = 10000 };
    if (!trying->search->fixes++ && fix->has_finished)
        trying->last_alternative = trying->runner->trials + TRIALS_FOR_ALTERNATIVES;
    if (!is_settled(fix))
        enqueue(trying, fix->candidate->alters_results ? NULL : another_way(fix->candidate), to_beat, true);
    else if (fix->has_finished && !trying->mark.ends_within_ms)
        trying->mark.ends_within_ms = 3 * trial->milliseconds + SLACK_MS;
    offer_plain_setting(trying, fix, to_beat);
}

static bool has_had_no_effect(const struct attempt *attempt, const struct trial *trial, struct failing before) {
    struct failing now = failing_of(trial);
    return attempt->result == RESULT_OUT_OF_MEMORY && now.requested == before.requested && now.before.count &&
           now.before.count == before.before.count && now.before.hash == before.before.hash;
}

static bool is_ignored(const struct trying *trying, const struct candidate *candidate) {
    FOR_EACH (ignored, trying->ignored)
        if (are_same_job(candidate, *ignored) ||
            (candidate->dial && (*ignored)->dial && strcmp(candidate->dial, (*ignored)->dial) == 0))
            return true;
    return false;
}

/* The first of the chain that sets no number which the job has ignored. */
static const struct candidate *first_heeded(const struct trying *trying, const struct candidate *candidate) {
    while (candidate && is_ignored(trying, candidate)) candidate = candidate->next;
    return candidate;
}

/* A setting that the job ignores is no change, so it is not reported, and a few such trials are free. */
static void pass_over(struct trying *trying, struct waiting tried) {
    enum { MOST_FREE_TRIALS = 4 };
    complain("that setting has no effect on the run");
    PUSH(trying->ignored, tried.candidate);
    trying->last_trial += trying->ignored.count <= MOST_FREE_TRIALS;
    enqueue(trying, first_heeded(trying, tried.candidate), tried.to_beat, true);
}

/* No trial is spent on a change whose package is missing. The next way that can be tried takes its place. */
static void set_aside(struct trying *trying, struct waiting lacking) {
    PUSH(trying->search->untested, lacking.candidate);
    const struct candidate *next = lacking.candidate;
    while (next && lacks_package(trying->runner, next)) next = next->next;
    enqueue(trying, next, lacking.to_beat, true);
}

/* The batch's own setting has had its effect, so it may still be lowered alone. */
static void pass_over_accumulation(struct trying *trying, struct waiting tried) {
    complain("the setting for accumulation has no effect on the run");
    enqueue(trying, costlier_fallback(tried.candidate), tried.to_beat, true);
}

static void try_one(struct trying *trying, struct waiting next) {
    struct trial_runner *runner = trying->runner;
    complain("trial %u: %s", runner->trials + 1, next.candidate->text);
    struct trial *trial = try_past(runner, next.candidate, &trying->mark);
    struct attempt attempt = judge(runner, next.candidate, trial, &trying->mark);
    bool is_ignored = !next.candidate->acts_late && has_had_no_effect(&attempt, trial, next.to_beat);
    bool is_half_ignored = attempt.result == RESULT_FITS && next.candidate->sets_accumulation &&
                           trying->facts.with_room && accumulate_alike(trying->facts.with_room, &trial->run);
    if (is_half_ignored || (is_ignored && next.candidate->is_setting)) {
        (is_half_ignored ? pass_over_accumulation : pass_over)(trying, next);
        free_attempt(&attempt);
        drop_trial(trial);
        return;
    }
    if (is_ignored) append_text(&attempt.outcome, " Up to there, it had no effect on the run.");
    if (attempt.ends_on_crash)
        trying->last_trial = runner->trials;
    else if (attempt.result == RESULT_TIGHT && runner->trials < trying->last_trial && !is_interrupted())
        try_without_margin(trying, &attempt, trial, next.to_beat);
    else if (attempt.result != RESULT_FITS)
        follow_up(trying, &attempt, trial, next.to_beat);
    if (attempt.result == RESULT_FITS) {
        measure_results(trying, &attempt, trial);
        take_fix(trying, &attempt, trial, next.to_beat);
    }
    PUSH(trying->search->attempts, attempt);
    drop_trial(trial);
}

/* A change that is meant to alter results is taken to, where that was not measured. */
static enum sameness doubt_of(const struct attempt *fix) {
    if (keeps_results(fix->results.sameness)) return RESULTS_SAME;
    return fix->candidate->alters_results ? RESULTS_DIFFER : fix->results.sameness;
}

/* A fix that removes a fault goes before a workaround. Then what is measured sound, what ranks best, and what costs
 * least. */
static int best_first(const void *a, const void *b) {
    const struct attempt *first = a, *second = b;
    int order = COMPARE(first->result != RESULT_FITS, second->result != RESULT_FITS);
    if (!order) order = COMPARE(second->ends_on_crash, first->ends_on_crash);
    if (!order) order = COMPARE(first->result != RESULT_TIGHT, second->result != RESULT_TIGHT);
    if (!order && first->result == RESULT_FITS) {
        order = COMPARE(first->candidate->is_very_slow, second->candidate->is_very_slow);
        if (!order) order = COMPARE(first->candidate->is_workaround, second->candidate->is_workaround);
        if (!order) order = COMPARE(doubt_of(first), doubt_of(second));
        if (!order && doubt_of(first) == RESULTS_DIFFER)
            order = COMPARE(first->candidate->is_patch, second->candidate->is_patch);
        if (!order) order = COMPARE(first->candidate->rank, second->candidate->rank);
        if (!order) order = COMPARE(shown_burden(first), shown_burden(second));
    }
    return order ? order : COMPARE(first->trial_number, second->trial_number);
}

/* The best fix that only uses the job's own settings passes the patches. */
static void put_settings_before_patches(struct search *search, const struct candidate *plain) {
    struct attempt *first_patch = NULL;
    FOR_EACH (attempt, search->attempts) {
        if (attempt->result != RESULT_FITS) return;
        if (attempt->candidate->is_patch && !first_patch) first_patch = attempt;
        bool is_plain = plain && have_same_kinds(attempt->candidate, plain) && !attempt->candidate->is_patch;
        if (!attempt->candidate->is_customary && !is_plain) continue;
        struct attempt own = *attempt;
        for (struct attempt *at = attempt; first_patch && at > first_patch; at--) *at = at[-1];
        if (first_patch) *first_patch = own;
        return;
    }
}

struct fields {
    json_t *facts; /* which holds the list's strings */
    ARRAY(const char *) list;
};

static struct long_samples_found find_long_samples(const struct run *with_room, uint64_t capacity,
                                                   struct fields *fields) {
    struct outlook outlook = foresee(with_room->subject, with_room->device, capacity);
    if (!outlook.holds || !outlook.failing.facts) return (struct long_samples_found){0};
    fields->facts = json_loads(outlook.failing.facts, 0, NULL);
    json_t *list = json_object_get(fields->facts, "fields");
    for (size_t i = 0; i <= json_array_size(list); i++) PUSH(fields->list, json_string_value(json_array_get(list, i)));
    return (struct long_samples_found){outlook.holds,
                                       outlook.failing.length,
                                       outlook.longer,
                                       outlook.data.batches,
                                       outlook.data.ending == LOOK_WHOLE,
                                       with_room->processes.count > 1,
                                       outlook.failing.stack,
                                       json_array_size(list) ? fields->list.items : NULL};
}

void try_changes(struct search *search, struct trial_runner *runner, const struct trial *uncapped, struct mark mark) {
    /* The first trial and the one with room count, and those that only learned workspaces do not. */
    struct trying trying = {search,
                            runner,
                            {.with_room = uncapped ? &uncapped->report.run : NULL},
                            mark,
                            .last_trial = runner->trials + MOST_TRIALS - 1 - (search->uncapped != NULL)};
    struct card_state lean = {0};
    if (uncapped) lean = take_lean_peak(uncapped->report.run.subject, uncapped->report.run.device);
    if (lean.is_taken) trying.facts.lean_peak = &lean;
    struct fields fields = {0};
    if (uncapped && mark.is_after_skipping)
        trying.facts.long_samples = find_long_samples(&uncapped->report.run, runner->plan.card.capacity, &fields);
    trying.last_trial += (unsigned)runner->tries.count;
    FOR_EACH (words, runner->tries)
        if (!is_interrupted())
            try_one(&trying,
                    (struct waiting){with_own_words(runner, search->original, *words), failing_of(search->unchanged)});
    if (!runner->tries.count || !search->fixes) build_on(&trying, search->original, search->unchanged);
    while (trying.queue.count && runner->trials < trying.last_trial && !is_interrupted()) {
        struct waiting next = trying.queue.items[0];
        memmove(trying.queue.items, trying.queue.items + 1, --trying.queue.count * sizeof next);
        const struct candidate *heeded = first_heeded(&trying, next.candidate);
        if (heeded != next.candidate)
            enqueue(&trying, heeded, next.to_beat, true);
        else if (is_worth_a_trial(&trying, next.candidate))
            (lacks_package(runner, next.candidate) ? set_aside : try_one)(&trying, next);
    }
    free(trying.queue.items);
    free(trying.ignored.items);
    free_card_state(&lean);
    free_original_results(&trying.original[0]);
    free_original_results(&trying.original[1]);
    json_decref(fields.facts);
    free(fields.list.items);
    SORT(search->attempts, best_first);
    put_settings_before_patches(search, trying.is_plain_no_worse ? trying.plain : NULL);
}
