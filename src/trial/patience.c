/* When a trial that sizes a job has run long enough. */
#include "trial/patience.h"

#include "passes/growth.h"
#include "trial/ahead.h"

enum {
    PATIENCE = 4,         /* times the wanted steps, for memory that is still growing */
    PASSES_PER_STEP = 64, /* to wait for a first optimizer step, since gradients may be accumulating */
    WATCHED_STEPS = 3,    /* in which a loop is watched, before it is known whether it has steps to visit */
    SHORT_WAIT_MS = 10000,
};

bool is_peak_rising(const struct device *device, uint64_t position) {
    const struct step_sample *samples = device->steps.items;
    size_t first = 0, count = device->steps.count;
    while (first < count && LAST(device->steps).is_model_step && !samples[first].is_model_step) first++;
    while (first < count && samples[first].position < position) first++;
    uint64_t early = 0, late = 0;
    for (size_t i = first; i < count; i++) RAISE(*(i < count - (count - first) / 3 ? &early : &late), samples[i].peak);
    return late >= device->peak_in_use && late > early + early / 100;
}

static bool is_steady(const struct process *process) {
    bool steady = true;
    FOR_EACH_DEVICE (device, process) {
        struct growth growth = measure_growth(device);
        steady &= growth.per_step < NOTABLE_GROWTH && !is_peak_rising(device, 0);
        free(growth.sites.items);
    }
    return steady;
}

uint64_t whole_steps(const struct process *process, const struct progress *progress) {
    return excess(progress->optimizer_steps ? MINIMUM(progress->optimizer_steps, process->steps)
                                            : process->steps / PASSES_PER_STEP + 1,
                  1);
}

/* Whether the process has steps to wait for. A launcher has none, and a loop that calls no model is only loading. */
static bool is_working(const struct process *process) {
    bool calls_model = false;
    FOR_EACH_DEVICE (device, process) calls_model |= device->steps.count && LAST(device->steps).is_model_step;
    return process->backward_nodes || calls_model;
}

static bool is_loading(const struct process *process) { return !is_working(process) && !is_steady(process); }

static bool has_evaluated_enough(const struct process *process, const struct progress *progress, unsigned passes) {
    return progress->has_resumed_training ||
           (progress->evaluation_passes > (uint64_t)PATIENCE * passes && is_steady(process));
}

/* What may come after the first steps. */
struct awaited {
    bool data, evaluation, save;
    bool has_evaluated, has_saved; /* perhaps on one rank alone */
};

static void await_later_steps(struct awaited *awaited, const struct process *process, const struct progress *progress,
                              unsigned steps) {
    struct ahead ahead = read_ahead(process);
    awaited->data |=
        is_looking(&ahead) || (progress->optimizer_steps && progress->optimizer_steps <= steps + WATCHED_STEPS);
    awaited->evaluation |=
        progress->evaluation_passes || (progress->optimizer_steps && seems_to_have_evaluation(process));
    awaited->has_evaluated |= has_evaluated_enough(process, progress, steps);
    awaited->save |= ahead.has_saved || (progress->optimizer_steps && seems_to_save(process));
    awaited->has_saved |= ahead.has_gone_on;
    free_ahead(&ahead);
}

bool has_shown_later_steps(const struct run *run, unsigned steps) {
    struct awaited awaited = {0};
    bool trains = false;
    FOR_EACH (process, run->processes) {
        struct progress progress = read_progress(*process);
        trains |= progress.optimizer_steps > 0;
        if ((*process)->is_alive) await_later_steps(&awaited, *process, &progress, steps);
    }
    return trains && !awaited.data && awaited.has_evaluated >= awaited.evaluation && awaited.has_saved >= awaited.save;
}

static bool has_run_enough(const struct run *run, uint64_t milliseconds, void *fit_question) {
    struct fit_question *question = fit_question;
    const struct framework *engine = run->engine;
    if (engine && engine->sizing == FILLS_CARD && !question->on_card) return true;
    if (engine && !has_kv_cache(run)) return false;
    bool is_enough = false, has_restarted = false;
    struct awaited awaited = {0};
    FOR_EACH (process, run->processes) {
        has_restarted |= !(*process)->is_alive && (*process)->backward_nodes;
        if (!(*process)->is_alive || (!(*process)->steps && !is_working(*process))) continue;
        struct progress progress = read_progress(*process);
        uint64_t steps = whole_steps(*process, &progress);
        if (steps < question->steps || is_loading(*process)) return false;
        if (progress.optimizer_steps && steps < (uint64_t)PATIENCE * question->steps && !is_steady(*process))
            return false;
        is_enough = true;
        await_later_steps(&awaited, *process, &progress, question->steps);
    }
    if (!is_enough || run->subject->steps < question->least_passes || has_restarted < question->is_resumed)
        return false;
    if (milliseconds >= question->seconds * UINT64_C(1000)) return true;
    if (!question->trained_enough_at) question->trained_enough_at = milliseconds;
    uint64_t longest_wait = MAXIMUM(question->seconds * UINT64_C(100), 8 * question->trained_enough_at);
    if (awaited.data &&
        milliseconds < question->trained_enough_at + longest_wait + question->look_seconds * UINT64_C(1500)) {
        question->looked_until = milliseconds;
        return false;
    }
    uint64_t waited = excess(milliseconds, MAXIMUM(question->trained_enough_at, question->looked_until));
    return (!awaited.evaluation || awaited.has_evaluated || waited >= longest_wait) &&
           (!awaited.save || awaited.has_saved || waited >= MAXIMUM(SHORT_WAIT_MS, question->trained_enough_at));
}

void plan_sizing(struct trial_plan *plan, struct fit_question *question) {
    question->trained_enough_at = question->looked_until = 0;
    question->look_seconds = MAXIMUM(plan->look.seconds, plan->look.seconds_to_finish);
    plan->card = question->card;
    plan->card.capacity = question->on_card ? question->on_card : LARGEST_SIMULATED_CARD;
    plan->wants_report |= question->on_card > 0;
    plan->seconds = question->seconds;
    plan->look.steps = question->steps;
    plan->look.patience = PATIENCE * question->steps + 2;
    plan->look.room = question->on_card ? 0 : excess(question->card.capacity, question->card.context);
    plan->has_shown_enough = has_run_enough;
    plan->context = question;
}
