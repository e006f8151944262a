#include "diagnose/replayed.h"

#include "diagnose/rule.h"

static void describe_failure(char **text, const struct whatif *whatif, const struct request *failure) {
    const char *site = place_of(whatif->process, failure->stack)->site->name;
    if (failure->flags & REQUEST_IS_INVENTED) {
        append_text(text, "it gets past the failed request, and fails later in the same step: %s at %s",
                    SIZE(failure->size), site);
        return;
    }
    if (whatif->fatal && failure->position == whatif->fatal->position) {
        append_text(text, "it fails at the same request");
        return;
    }
    append_text(text, "it fails%s", whatif->fatal ? " sooner," : "");
    const struct step_sample *step = NULL;
    FOR_EACH (sample, whatif->device->steps)
        if (sample->position <= failure->position) step = sample;
    bool is_thinned = whatif->device->steps.count > 1 &&
                      whatif->device->steps.items[1].step > whatif->device->steps.items[0].step + 1;
    if (step && step->is_model_step)
        append_text(text, " %s step %" PRIu64, is_thinned ? "soon after" : "in", step->number);
    if (failure->type == REQUEST_TAKE)
        append_text(text, " on %s at %s", SIZE(failure->size), site);
    else
        append_text(text, " on an allocation outside PyTorch at %s", site);
}

static void describe_fit(char **text, const struct whatif *whatif, const struct variant *variant) {
    append_text(text, "the %s fits",
                whatif->reach == REACH_REQUEST ? "failed request"
                : whatif->reach == REACH_STEP  ? "whole step"
                                               : "whole recording");
    if (variant->is_tight)
        append_text(text, ", with less than the %d%% to spare that a real card may need", MARGIN_PERCENT);
    if (whatif->reach == REACH_REQUEST) append_text(text, "; no whole step shows what would follow");
}

char *describe_variant(const struct whatif *whatif, const struct variant *variant) {
    char *text = NULL;
    if (!variant->fits)
        describe_failure(&text, whatif, &variant->failure);
    else if (variant->is_growing && !variant->more_steps)
        append_text(&text, "it gets past this %s, but memory keeps growing and the next step fails",
                    whatif->reach == REACH_REQUEST ? "request" : "step");
    else if (variant->is_growing)
        append_text(&text, "it lasts about %" PRIu64 " more step%s, as memory keeps growing", variant->more_steps,
                    plural(variant->more_steps));
    else
        describe_fit(&text, whatif, variant);
    return text;
}

const struct variant *best_variant(const struct whatif *whatif) {
    const struct variant *best = NULL;
    FOR_EACH (variant, whatif->variants)
        if (variant->settings && variant->fits && (!best || variant->peak_reserved < best->peak_reserved / 20 * 19))
            best = variant;
    return best;
}

bool shares_card_with_itself(const struct run *run) { return run->cards.count && run->cards.items[0].users.count > 1; }

bool has_unreplayed_cache(const struct run *run) {
    if (!shares_card_with_itself(run)) return false;
    FOR_EACH (user, run->cards.items[0].users)
        if (user->process != run->subject && user->device->peak_reserved) return true;
    return false;
}

char *find_answer(struct answer *answer, const struct run_options *options, const char *settings,
                  struct card_choice card) {
    *answer = (struct answer){0};
    char *problem = load_run(&answer->run, options);
    if (problem) return problem;
    const struct process *process = answer->run.subject;
    const struct device *device = answer->run.device;
    if (why_not_replayable(process, device))
        return format_text("nothing to replay: %s", why_not_replayable(process, device));
    struct allocator_config config = default_config(&process->catalog);
    if (settings && (problem = parse_config(&config, settings))) return problem;
    if (config.is_async) return format_text("backend:cudaMallocAsync cannot be replayed: its policy is the driver's");

    whatif_init(&answer->whatif, process, device);
    if (shares_card_with_itself(&answer->run)) answer->whatif.others = held_by_others(&answer->whatif);
    PUSH(answer->whatif.variants, (struct variant){.settings = settings, .card = card.capacity, .model = card.model});
    bool explores = !settings && !card.capacity;
    if (explores) add_sensible_variants(&answer->whatif);
    run_variants(&answer->whatif);
    find_tight_variants(&answer->whatif);
    if (!explores || (answer->whatif.is_growing && answer->whatif.fatal)) return NULL;

    const struct variant *recorded = &answer->whatif.variants.items[0];
    answer->best = best_variant(&answer->whatif);
    if (answer->best && recorded->fits && answer->best->peak_reserved >= recorded->peak_reserved) answer->best = NULL;
    answer->smallest_card = find_smallest_card(process, device);
    if (answer->best) answer->smallest_card_at_best = find_smallest_card_with(process, device, answer->best->settings);
    return NULL;
}

void free_answer(struct answer *answer) {
    free(answer->whatif.variants.items);
    free_run(&answer->run);
}
