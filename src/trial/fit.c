#include "trial/fit.h"

#include "base/size.h"
#include "base/system.h"
#include "base/text.h"
#include "diagnose/report.h"
#include "passes/growth.h"
#include "replay/beside.h"
#include "trial/patience.h"

#include <inttypes.h>
#include <sys/wait.h>

static int neediest_first(const void *a, const void *b) {
    return COMPARE(((const struct card_need *)b)->smallest_card, ((const struct card_need *)a)->smallest_card);
}

static void choose_cards(struct fit *fit, enum likeness likeness) {
    const struct card_need *need = &fit->cards.items[0];
    FOR_EACH (each, fit->cards) each->fits = each->smallest_card + each->margin <= fit->asked.capacity;
    fit->fits = true;
    FOR_EACH (each, fit->cards) fit->fits &= each->fits;
    fit->is_tight = !fit->fits && need->smallest_card <= fit->asked.capacity;
    fit->list = list_cards(&(struct card_finding){fit->asked, need->device->architecture, likeness, need->smallest_card,
                                                  need->margin, need->estimates.workspace_margin, need->users,
                                                  read_library_use(need->process, need->device)});
}

size_t count_open_doubts(const struct fit *fit) {
    size_t count = 0;
    FOR_EACH (each, fit->doubts) count += !each->is_bounded;
    return count;
}

bool has_doubt(const struct fit *fit, const char *kind) {
    FOR_EACH (known, fit->doubts)
        if (strcmp(known->kind, kind) == 0) return true;
    return false;
}

/* Ranks repeat each other, so only the first of a kind is kept. */
__attribute__((format(printf, 3, 4))) static void doubt(struct fit *fit, const char *kind, const char *format, ...) {
    if (has_doubt(fit, kind)) return;
    va_list arguments;
    va_start(arguments, format);
    PUSH(fit->doubts, (struct doubt){kind, format_text_list(format, arguments),
                                     equals_any(kind, TEXTS("steered_by_values", "sizes_itself")),
                                     equals_any(kind, TEXTS("estimated_workspace", "unmeasured_card"))});
    va_end(arguments);
}

static void doubt_estimates(struct fit *fit) {
    FOR_EACH (each, fit->cards) {
        if (each->estimates.workspace_doubt) doubt(fit, "estimated_workspace", "%s", each->estimates.workspace_doubt);
        if (each->estimates.card_doubt) doubt(fit, "unmeasured_card", "%s", each->estimates.card_doubt);
    }
    if (fit->cards.items[0].estimates.has_modelled_convolution) PUSH(fit->notes, format_text(MODELLED_CONVOLUTIONS));
    const struct card_need *need = &fit->cards.items[0];
    if (!fit->asked.capacity && need->estimates.convolution_share > need->smallest_card / 10)
        PUSH(fit->notes,
             format_text("Workspaces of convolutions make up %s of the peak. With less room PyTorch picks leaner "
                         "plans, which may be slower. Try a smaller card with --card.",
                         SIZE(need->estimates.convolution_share)));
    if (!fit->asked.model && !fit->asked.lessons)
        PUSH(fit->notes, format_text("The figure allows %s for CUDA and its libraries. A real card takes more or less, "
                                     "which the list of cards allows for.",
                                     SIZE(PLAIN_CONTEXT)));
}

static void doubt_ending(struct fit *fit, const struct trial *trial, unsigned wanted_steps, bool has_enough_steps) {
    static const char remedy[] =
        "fit keeps the job from changing real files, because what it computes here is meaningless. "
        "Point the job's output at a scratch folder, and name that folder with --allow-write.";
    char *stuck = why_stuck(trial), *reason = blame_simulator(trial);
    if (trial->ending == TRIAL_WRITE_DENIED && has_enough_steps)
        PUSH(fit->notes,
             format_text("After the steps that were needed, the job ended on a denied write: %s", trial->denial));
    else if (trial->ending == TRIAL_WRITE_DENIED)
        doubt(fit, "write_denied", "The job ended early, seemingly on a denied write (%s). %s", trial->denial, remedy);
    else if (trial->ending == TRIAL_NETWORK_DENIED && has_enough_steps)
        PUSH(fit->notes, format_text("After the steps that were needed, the job ended for want of the network, which "
                                     "--allow-network gives it: %s",
                                     trial->denial));
    else if (trial->ending == TRIAL_NETWORK_DENIED)
        doubt(fit, "network_denied",
              "The job ended early, seemingly for want of the network (%s). fit keeps it offline, so that its "
              "meaningless "
              "results are not uploaded. Download what it needs first, or add --allow-network.",
              trial->denial);
    else if (trial->ending == TRIAL_FAILED)
        doubt(fit, "job_failed", "The job failed with %s %d.%s", WIFSIGNALED(trial->status) ? "signal" : "exit status",
              WIFSIGNALED(trial->status) ? WTERMSIG(trial->status) : WEXITSTATUS(trial->status), reason);
    else if (trial->ending == TRIAL_HOST_FULL)
        doubt(fit, "host_full", "The job was stopped, as this machine was running out of RAM.");
    else if (trial->ending == TRIAL_TIMED_OUT && stuck)
        doubt(fit, "timed_out", "Time ran out before %u steps were seen. %s", wanted_steps, stuck);
    else if (trial->ending == TRIAL_TIMED_OUT)
        doubt(fit, "timed_out", "Time ran out before %u steps were seen. Raise --timeout.", wanted_steps);
    else if (trial->ending == TRIAL_INTERRUPTED)
        doubt(fit, "interrupted", "The job was interrupted%s.",
              has_enough_steps ? "" : " before enough steps were seen");
    free(stuck);
    free(reason);
}

static void doubt_shapes(struct fit *fit, const struct process *process, const struct progress *progress) {
    static const char kind[] = "data_dependent_shape";
    const struct place *shaping = place_of(process, progress->shaping_stack);
    static const char steered[] = "steered_by_values";
    if (progress->guessing_stack)
        doubt(fit, steered,
              "A shape at %s depends on computed floats, which are made up here. It may be larger or smaller.",
              place_of(process, progress->guessing_stack)->site->name);
    else if (progress->shaping_stack)
        doubt(fit, kind,
              "A shape depends on data: %s at %s gives an empty result here, and a larger one on real values.",
              shaping->operation, shaping->site->name);
    if (progress->losing_stack)
        doubt(fit, kind, "An index at %s is too large for the simulator, and reads as zero. Shapes may depend on it.",
              place_of(process, progress->losing_stack)->site->name);
    if (progress->emptied_stack)
        doubt(fit, kind, "A shape seems to depend on data: %s made an empty tensor from a value that is made up here.",
              place_of(process, progress->emptied_stack)->site->name);
    if (progress->steering_stack)
        doubt(
            fit, steered,
            "The model reads back numbers at %s that come from floats, and are made up here. Its shapes may be larger "
            "or smaller.",
            place_of(process, progress->steering_stack)->site->name);
    const struct place *testing = place_of(process, progress->testing_stack);
    if (progress->testing_stack && testing->phase == PHASE_GENERATION)
        doubt(fit, steered,
              "Generated tokens come from floats, which are made up here, so a real run may stop generating sooner or "
              "later.");
    else if (progress->testing_stack)
        doubt(fit, steered,
              "The model branches at %s on computed floats, which are made up here. A real run may take the other way.",
              testing->site->name);
}

static void find_filling_step(struct fit *fit, const struct growth *growth) {
    struct card_need *need = &fit->cards.items[0];
    uint64_t room = excess(fit->asked.capacity + need->device->peak_in_use, need->smallest_card);
    if (fit->asked.capacity && !fit->has_run_out && foresee_leak(&fit->outlook, need->device, growth, room))
        fit->fits = fit->is_tight = need->fits = false;
}

static void doubt_growth(struct fit *fit, const struct device *device, const struct progress *progress) {
    bool is_neediest = device == fit->cards.items[0].device;
    struct growth growth = is_neediest ? measure_unskipped_growth(&fit->outlook, device) : (struct growth){0};
    bool is_in_training = growth.per_step >= NOTABLE_GROWTH;
    if (!is_in_training && (!is_neediest || fit->outlook.skipped_at)) {
        free(growth.sites.items);
        growth = measure_growth(device);
    }
    bool ends_in_evaluation = progress->evaluation_passes && !progress->has_resumed_training;
    bool is_explained =
        fit->outlook.is_worst_at_peak || (progress->has_skipped && fit->outlook.data.ending != LOOK_OPEN);
    if (growth.sites.count && growth.per_step >= NOTABLE_GROWTH) {
        doubt(fit, "still_growing", "Memory was still growing, by %s a pass, most of it at %s.",
              SIZE((uint64_t)growth.per_step), growth.sites.items[0].history->site->name);
        if (is_in_training && (fit->outlook.skipped_at || !ends_in_evaluation)) find_filling_step(fit, &growth);
    } else if (!is_explained && is_peak_rising(device, ends_in_evaluation ? progress->evaluation_position : 0)) {
        doubt(fit, "still_growing", "The peak was still growing in the last steps. Raise --steps.");
    } else if (growth.sites.count && is_neediest) {
        uint64_t spare = excess(fit->asked.capacity, fit->cards.items[0].smallest_card);
        char *note = format_text("%s keeps %s more with every pass, which adds up in a very long run.",
                                 growth.sites.items[0].history->site->name, SIZE((uint64_t)growth.per_step));
        if (spare && growth.per_step >= 1)
            append_text(&note, " It would fill the card after about %s.",
                        GROUPED((uint64_t)((double)spare / growth.per_step)));
        PUSH(fit->notes, note);
    }
    free(growth.sites.items);
}

static void doubt_process(struct fit *fit, const struct process *process) {
    struct progress progress = read_progress(process);
    if (is_cut(process)) doubt(fit, "incomplete_trace", "The recording is incomplete: %s.", why_cut(process));
    if (process->backward_nodes && !progress.has_optimized)
        doubt(fit, "no_optimizer_step",
              "A backward pass ran but no optimizer step did, so any optimizer state is missing. The job may skip "
              "steps on values that are made up here, accumulate gradients for longer, or update weights by hand.");
    doubt_shapes(fit, process, &progress);
    if (fit->ending == TRIAL_FINISHED && !progress.has_skipped) return; /* it has no more to grow */
    FOR_EACH_DEVICE (device, process) doubt_growth(fit, device, &progress);
}

static void doubt_data(struct fit *fit) {
    const struct look *data = &fit->outlook.data;
    if (!data->is_told) return;
    char *coverage = describe_coverage(data);
    if (data->ending == LOOK_OUT_OF_TIME && fit->outlook.has_varied)
        doubt(fit, "data_not_seen", "Time ran out after %s, and a larger one may come later. Raise --ahead.", coverage);
    else if (data->ending == LOOK_ONE_SHAPE)
        PUSH(fit->notes, format_text("Its batches seem to have one shape, so it read only %s.", coverage));
    else if (data->ending == LOOK_WHOLE && fit->outlook.skipped_at)
        PUSH(fit->notes,
             format_text("It looked through %s, and the model saw those that set a record in size.", coverage));
    else if (data->ending != LOOK_WHOLE && fit->ending != TRIAL_FINISHED)
        PUSH(fit->notes, format_text("It saw %s. A larger one later may need more.", coverage));
    else if (data->ending == LOOK_OUT_OF_TIME)
        PUSH(fit->notes,
             format_text("Time ran out after %s, all of one shape. Raise --ahead to see the rest.", coverage));
    free(coverage);
}

static void doubt_evaluation(struct fit *fit, const struct run *run) {
    bool has_evaluated = false, is_shortened = false;
    FOR_EACH (process, run->processes) {
        struct progress progress = read_progress(*process);
        has_evaluated |= progress.evaluation_passes > 0;
        is_shortened |= progress.has_skipped;
    }
    if (!has_evaluated && fit->optimizer_steps && (fit->ending != TRIAL_FINISHED || is_shortened) &&
        seems_to_have_evaluation(fit->cards.items[0].process))
        doubt(fit, "evaluation_not_reached",
              "The job seems to have an evaluation, and did not reach it in %" PRIu64
              " optimizer steps. Have it evaluate sooner, or raise --timeout.",
              fit->optimizer_steps);
}

static void add_notes(struct fit *fit, const struct process *process, const struct progress *progress) {
    if (!process->backward_nodes)
        PUSH(fit->notes, format_text("No backward pass ran, so this is not the size of training."));
    if (progress->evaluation_passes) PUSH(fit->notes, format_text("The figure includes an evaluation."));
    if (fit->outlook.has_saved)
        PUSH(fit->notes, format_text("The figure includes saving."));
    else if (fit->optimizer_steps && (fit->ending != TRIAL_FINISHED || progress->has_skipped) && seems_to_save(process))
        PUSH(fit->notes, format_text("The job seems to save, and did not get to that."));
    if (!fit->outlook.data.is_told && fit->ending != TRIAL_FINISHED)
        PUSH(fit->notes, format_text("The job did not run to its end. Longer batches%s later may need more.",
                                     progress->evaluation_passes ? "" : " or an evaluation"));
    if (progress->reading_stack)
        PUSH(fit->notes, format_text("Computed floats are made up, first at %s. A branch on them may go another way.",
                                     place_of(process, progress->reading_stack)->site->name));
}

static void weigh_on_card(struct fit *fit, const struct trial *trial, const struct framework *engine) {
    const struct report *report = &trial->report;
    struct card_need *need = &fit->cards.items[0];
    uint64_t cache = need->device->peak.by_category[CATEGORY_KV_CACHE];
    fit->has_run_out = has_run_out(report) || has_backed_off(&trial->run);
    if (fit->has_run_out) {
        RAISE(need->smallest_card, need->device->total + MAXIMUM(report->short_by, 1));
        doubt(fit, "out_of_memory", "It ran out of memory on that card. %s",
              !has_run_out(report) ? "It caught that, and went on with a smaller batch."
              : report->refuser    ? report->exception.quote
                                   : report->summary);
    } else {
        FOR_EACH (each, fit->cards) {
            each->smallest_card = MINIMUM(each->smallest_card, each->device->total);
            each->margin = 0; /* it would take that too */
        }
        if (engine)
            doubt(fit, "sizes_itself",
                  "%s sizes itself by its card. Its KV cache took %s of this one, and all the rest %s.", engine->name,
                  SIZE(cache), SIZE(excess(need->smallest_card, cache)));
    }
}

static void doubt_size(struct fit *fit, const struct run *run, const struct fit_question *question) {
    const char *site = NULL;
    FOR_EACH (process, run->processes) {
        uint32_t stack = read_progress(*process).sizing_stack;
        if (stack && !site && place_of(*process, stack)->python) site = place_of(*process, stack)->site->name;
    }
    char *asking = site ? format_text("The job asks at %s how much memory its card has", site)
                        : format_text("The job may ask how much memory its card has");
    if (question->on_card)
        doubt(fit, "sizes_itself", "%s, and takes more or less by the card. These figures are for one of %s.", asking,
              SIZE(question->on_card));
    else
        doubt(fit, "sizes_itself", "%s, and this one had %s. If it sizes itself by that, the figure is meaningless.",
              asking, SIZE(LARGEST_SIMULATED_CARD));
    free(asking);
}

struct fit size_job(const struct trial *trial, const struct fit_question *question) {
    const struct run *run = &trial->run;
    struct card_interest interest = read_card_interest(run);
    struct fit fit = {.ending = trial->ending, .asked = question->card, .may_size_itself = interest.may_size_itself};
    FOR_EACH (card, run->cards) {
        struct card_need need = measure_card(card);
        if (need.device) {
            need.estimates = weigh_estimates(need.process, need.device, &question->card);
            PUSH(fit.cards, need);
        } else {
            free(need.ranks.items);
        }
    }
    if (!fit.cards.count) {
        doubt_ending(&fit, trial, question->steps, false);
        return fit;
    }
    SORT(fit.cards, neediest_first);
    const struct process *neediest = fit.cards.items[0].process;
    struct progress progress = read_progress(neediest);
    fit.passes = neediest->steps;
    fit.optimizer_steps = progress.optimizer_steps;

    const struct framework *engine = run->engine;
    if (question->on_card) weigh_on_card(&fit, trial, engine);
    if (!engine && fit.may_size_itself && !question->ignores_size) doubt_size(&fit, run, question);
    bool is_for_one_card = question->on_card || has_doubt(&fit, "sizes_itself");
    choose_cards(&fit, is_for_one_card ? SAME_CARD : interest.likeness);
    bool is_too_large = fit.asked.capacity && !fit.fits && !fit.is_tight && !engine;
    fit.outlook = foresee(neediest, fit.cards.items[0].device, is_too_large ? fit.asked.capacity : 0);
    enum look_ending *ending = &fit.outlook.data.ending;
    if (trial->ending == TRIAL_FINISHED && (*ending == LOOK_OPEN || *ending == LOOK_DROPPED))
        *ending = LOOK_WHOLE; /* of what the job reads */
    unsigned architecture = fit.cards.items[0].device->architecture;
    if (!question->card.model && interest.likeness != ANY_CARD)
        PUSH(fit.notes, format_text("The figures are for compute capability %u.%u. Another kind of card may need more.",
                                    architecture / 10, architecture % 10));
    if (!fit.has_run_out)
        doubt_ending(&fit, trial, question->steps, whole_steps(neediest, &progress) >= question->steps);
    if ((fit.passes < 2 && !engine) || fit.optimizer_steps == 1)
        doubt(&fit, "too_few_steps", "The job ended before a second step, which often needs more than the first.");
    FOR_EACH (process, run->processes)
        if (!engine || (*process)->backward_nodes) doubt_process(&fit, *process);
    if (trial->is_waiting)
        PUSH(fit.notes, format_text("It was stopped once it had started and took no more, so requests are untested."));
    doubt_data(&fit);
    if (trial->has_failed_to_skip)
        PUSH(fit.notes, format_text("The job failed when steps were skipped, so it ran again with none skipped."));
    doubt_evaluation(&fit, run);
    fit.is_lower_bound = fit.doubts.count;
    FOR_EACH (each, fit.doubts) fit.is_lower_bound &= !each->may_be_less;
    if (!engine || neediest->backward_nodes) add_notes(&fit, neediest, &progress);
    doubt_estimates(&fit);
    return fit;
}

void free_fit(struct fit *fit) {
    FOR_EACH (each, fit->doubts) free(each->text);
    FOR_EACH (note, fit->notes) free(*note);
    free(fit->doubts.items);
    free(fit->notes.items);
    FOR_EACH (need, fit->cards) {
        free(need->ranks.items);
        free_estimates(&need->estimates);
    }
    free(fit->cards.items);
    free(fit->list.all.items);
}
