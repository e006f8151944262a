#include "fix/varying.h"

#include "base/complain.h"
#include "base/system.h"
#include "diagnose/dials.h"
#include "fix/effect.h"
#include "fix/own_words.h"
#include "fix/proposals.h"

#include <inttypes.h>

enum { MOST_VALUES = 12, LARGEST_LEAP = 16, MOST_FLAT_LEAPS = 2, HEADROOM_PERCENT = 10, FIRST_FOR_TEMPLATE = 8 };

struct point {
    double value, need;
};

struct varying {
    struct trial_runner *runner;
    struct fit_question *question;
    struct proposals *proposals;
    const struct sizing *base;
    struct dial dial; /* its value is zero for a template */
    struct choice choice;
    struct sizing best;
    struct point before, last;
    uint64_t roomy, cramped; /* the largest value that has headroom, and the smallest that has not */
};

/* With nothing to go by, all but the model and the context is taken to grow in step with the value. */
static struct point origin_of(const struct card_need *need) {
    const struct card_state *peak = &need->device->peak;
    return (struct point){0, (double)(peak->ledger[ROW_CONTEXT] + peak->ledger[ROW_OUTSIDE] + model_state(peak))};
}

/* At which the line through the last two trials reaches that need; negative if it does not rise. */
static double value_for(const struct varying *varying, double need) {
    struct point a = varying->before, b = varying->last;
    double slope = (b.need - a.need) / (b.value - a.value);
    return slope > 0 ? MAXIMUM(b.value + (need - b.need) / slope, 0) : -1;
}

/* Up to 8 all are round, then 10, 12, 14, 16, 20, 24 and so on. A job that has crashed on one may insist on a divisor,
 * so it gets only divisors and multiples of its own value. */
static uint64_t round_down(const struct varying *varying, uint64_t value) {
    uint64_t own = varying->dial.value, unit = 1;
    if (varying->choice.crashing && own) {
        if (value >= own) return value / own * own;
        uint64_t parts = (own + value - 1) / MAXIMUM(value, 1);
        while (parts < MINIMUM(own, 1 << 20) && own % parts) parts++;
        return own % MAXIMUM(parts, 1) ? 1 : own / MAXIMUM(parts, 1);
    }
    while (value / unit >= 8) unit *= 2;
    return value / unit * unit;
}

/* Zero once no round value is left that is likely to have headroom. */
static uint64_t next_value(const struct varying *varying) {
    uint64_t low = varying->roomy, high = varying->cramped;
    double most = (double)(high ? high - 1 : low * LARGEST_LEAP);
    double guess = value_for(varying, (double)varying->question->card.capacity * (100 - HEADROOM_PERCENT) / 100);
    bool has_crashed_there = high && high == varying->choice.crashing;
    if (varying->question->on_card || guess < 0) guess = high && !has_crashed_there ? (double)(low + high) / 2 : most;
    uint64_t value = round_down(varying, (uint64_t)MAXIMUM(MINIMUM(guess, most), 1));
    /* The middle may round down to what is known, and yet a round value lie above it. */
    if (value <= low && varying->question->on_card) value = round_down(varying, (uint64_t)most);
    return value > low && (!high || value < high) ? value : 0;
}

static const struct candidate *with_value(const struct varying *varying, uint64_t value) {
    struct proposals *proposals = varying->proposals;
    if (!varying->dial.value) {
        char *words = filled_template(varying->runner->vary, value);
        const struct candidate *candidate = with_own_words(varying->runner, varying->base->candidate, words);
        free(words);
        return candidate;
    }
    size_t at = proposals->plan.changes.count;
    plan_value(&proposals->plan, &varying->dial, value);
    const struct candidate *candidate = write_next(proposals, &at, NULL);
    if (!candidate) fail(1, "--vary: %s cannot be set to %" PRIu64 " in this job", varying->dial.name, value);
    return candidate;
}

static void drop_sizing(const struct varying *varying, struct sizing *sizing) {
    if (sizing->trial != varying->base->trial) free_sizing(sizing);
}

/* Takes the sizing over. A job that sizes itself fills any card, so it needs no headroom. */
static void take_trial(struct varying *varying, uint64_t value, struct sizing tried) {
    struct choice *choice = &varying->choice;
    uint64_t capacity = varying->question->card.capacity,
             need = has_run(&tried) ? tried.fit.cards.items[0].smallest_card : 0;
    bool fits = need && tried.fit.fits;
    bool is_roomy = fits && (varying->question->on_card || need <= capacity / 100 * (100 - HEADROOM_PERCENT));
    *(is_roomy ? &varying->roomy : &varying->cramped) = value;
    if (fits)
        RAISE(choice->largest, value);
    else
        *(need ? &choice->smallest_too_large : &choice->crashing) = value;
    if (need) varying->before = varying->last, varying->last = (struct point){(double)value, (double)need};

    bool is_best = is_roomy || (!varying->roomy && (fits ? !choice->recommended : need && !choice->largest));
    if (is_best && fits) choice->recommended = value, choice->spare = varying->question->on_card ? 0 : capacity - need;
    drop_sizing(varying, is_best ? &varying->best : &tried);
    if (is_best) varying->best = tried;
}

/* A lower value must change something on the way to the peak. */
static bool is_ignored(const struct varying *varying, const struct sizing *tried, uint64_t value) {
    const struct run *run = &tried->trial->run, *known = &varying->best.trial->run;
    if (!has_run(tried) || !varying->last.value) return false;
    return (double)value < varying->last.value ? begins_with_allocations(run, allocations_that_count(known))
                                               : allocate_alike(run, known);
}

/* False if the dial has no effect on the run. */
static bool turn(struct varying *varying) {
    uint64_t loaders = varying->proposals->plan.facts.loader.batch_size;
    uint64_t value = loaders ? loaders : FIRST_FOR_TEMPLATE;
    varying->best = *varying->base;
    varying->last = origin_of(&varying->base->fit.cards.items[0]);
    if (varying->dial.value) {
        take_trial(varying, varying->dial.value, *varying->base);
        value = next_value(varying);
        /* Only a trial of another value shows that this is the setting. */
        if (!value) value = MAXIMUM(varying->dial.value / 2, 1) + (varying->dial.value == 1);
    }
    bool has_effect = false;
    for (unsigned count = 1, flat_leaps = 0; value && count < MOST_VALUES && flat_leaps <= MOST_FLAT_LEAPS; count++) {
        struct sizing tried = size_once(varying->runner, varying->question, with_value(varying, value));
        bool is_void = is_interrupted() ? !has_run(&tried) : !has_effect && is_ignored(varying, &tried, value);
        bool is_known = value < varying->roomy || (varying->cramped && value > varying->cramped);
        if (is_void || is_known) {
            free_sizing(&tried);
            return !is_void || is_interrupted();
        }
        has_effect |= has_run(&tried) && varying->last.value;
        take_trial(varying, value, tried);
        flat_leaps += !varying->cramped && value_for(varying, 0) < 0;
        value = is_interrupted() ? 0 : next_value(varying);
    }
    return true;
}

static void estimate_limit(struct varying *varying) {
    struct choice *choice = &varying->choice;
    uint64_t capacity = varying->question->card.capacity;
    double limit = value_for(varying, (double)(capacity - margin_within(capacity)));
    if (varying->question->on_card || !varying->before.value || !choice->largest || limit < 0 || limit > 1e15) return;
    choice->limit = MAXIMUM((uint64_t)limit, choice->largest);
    if (choice->smallest_too_large) choice->limit = MINIMUM(choice->limit, choice->smallest_too_large - 1);
}

void vary(struct sizing *sizing, struct trial_runner *runner, struct fit_question *question) {
    struct sizing base = *sizing;
    struct proposals proposals =
        propose_changes(runner, base.candidate, base.trial, (struct trial_facts){.wanted = "vary"});
    struct dials dials = is_template(runner->vary) ? (struct dials){.likeliest[0].name = runner->vary}
                                                   : find_varied_dials(&proposals.plan);
    if (!dials.likeliest->name)
        fail(1,
             "--vary: no whole number called %s was found in this job. Say how its command takes one, as in "
             "--vary '--batch-size {}'",
             runner->vary);
    char *ignored = NULL;
    for (const struct dial *dial = dials.likeliest; dial < dials.likeliest + MOST_DIALS && dial->name; dial++) {
        struct varying varying = {runner, question, &proposals, &base, .dial = *dial};
        if (turn(&varying)) {
            estimate_limit(&varying);
            *sizing = varying.best;
            sizing->choice = varying.choice;
            sizing->choice.name = format_text("%s", dial->name);
            break;
        }
        drop_sizing(&varying, &varying.best);
        append_text(&ignored, "%s%s", ignored ? " or " : "", dial->name);
    }
    if (!sizing->choice.name)
        fail(1,
             "--vary: changing %s has no effect on the run. Say how the command takes the setting, as in "
             "--vary '--batch-size {}'",
             ignored);
    free(ignored);
    free_proposals(&proposals);
    if (sizing->trial != base.trial) free_sizing(&base);
}
