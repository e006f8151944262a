/* Works on less at a time. */
#include "diagnose/dials.h"
#include "diagnose/frameworks.h"
#include "diagnose/room.h"

#include <math.h>

enum { DOSES = 3 };

/* The remedy's detail is the dial, and its figure the new value. */
static struct change *add_lowering(struct plan *plan, const struct remedy *remedy, const struct dial *dial,
                                   uint64_t size, labeller *label) {
    struct change *change = add_change(plan, remedy, "smaller_batch", label);
    change->remedy.detail = dial;
    change->remedy.figure = size;
    return change;
}

static char *describe_lowering(const struct change *change, const char *ending) {
    const struct dial *dial = change->remedy.detail;
    return format_text("Lower %s from %" PRIu64 " to %" PRIu64 "%s", dial->name, dial->value, change->remedy.figure,
                       ending);
}

static char *label_lowering(const struct change *change, const struct did *did) {
    (void)did;
    return describe_lowering(change, ".");
}

static char *label_accumulation(const struct change *change, const struct did *did) {
    const char *loss = ends_with(did->way, "_summed") ? ", as for a loss that is a sum" : "";
    if (starts_with(did->way, "split"))
        return format_text(
            "Run each batch at %s in %u parts, and add up their gradients before the optimizer's step%s.", did->places,
            change->stretch, loss);
    char *text = describe_lowering(change, "");
    append_text(&text, ", and accumulate %u times as many gradients%s.", change->stretch, loss);
    return text;
}

static struct change *add_accumulation(struct plan *plan, const struct remedy *remedy, const struct dial *dial,
                                       uint64_t parts, unsigned dose, size_t first) {
    struct change *change = add_lowering(plan, remedy, dial, dial->value / parts, label_accumulation);
    change->stretch = (unsigned)parts;
    change->is_last_resort = !dial->value; /* nothing shows that the job has a batch */
    change->dose = dose;
    change->is_fallback = plan->changes.count > first + 1;
    return change;
}

/* The job's own setting comes first, then its trainer's, and last a change to its loop. The dial may have no name. */
static void accumulate(struct plan *plan, const struct remedy *remedy, const struct dial *dial, uint64_t parts,
                       unsigned dose, size_t first) {
    const struct training *trainer = training_of(remedy->run);
    struct dial own = find_accumulation_dial(plan);
    if (dial->name && (own.value || trainer)) {
        struct change *change = add_accumulation(plan, remedy, dial, parts, dose, first);
        turn_dial(plan, change, dial, dial->value / parts);
        if (own.value)
            turn_dial(plan, change, &own, own.value * parts);
        else
            set_for_trainer(plan, change, (struct keyword){trainer->accumulation, OWNED_TEXT(plan, "%" PRIu64, parts)})
                ->multiplies = true;
    }
    if (trainer && trainer->depth) return;
    struct change *change = add_accumulation(plan, remedy, dial, parts, dose, first);
    ACT(change, accumulate, .stack = activation_stack(plan), .parts = parts, .setting = dial->id);
}

/* The effective batch stays only if the parts divide it. */
static void accumulate_in_doses(struct plan *plan, const struct remedy *remedy, const struct dial *dial) {
    enum { MOST_PARTS = 1 << 16 };
    size_t first = plan->changes.count;
    double least = MAXIMUM(overflow_of(plan, 0), 2);
    uint64_t batch = dial->value ? dial->value : 1024;
    unsigned dose = 0;
    for (uint64_t parts = 2; parts <= MINIMUM(batch, MOST_PARTS) && dose < DOSES; parts++)
        if (batch % parts == 0 && ((double)parts >= least || parts == batch))
            accumulate(plan, remedy, dial, parts, dose++, first);
}

static void lower(struct plan *plan, const struct remedy *remedy, const struct dial *dial, bool is_fallback) {
    bool is_inference = dial->is_batch && !is_training(plan);
    uint64_t most = (uint64_t)((double)dial->value / MAXIMUM(overflow_of(plan, 0), 4.0 / 3)), size = MAXIMUM(most, 1);
    while (dial->is_batch && size & (size - 1)) size &= size - 1;
    for (unsigned dose = 0; dose < DOSES && size; dose++, size /= 2) {
        struct change *change = add_lowering(plan, remedy, dial, size, label_lowering);
        change->is_fallback = is_fallback || dose;
        change->dose = dose;
        change->alters_results = !is_inference;
        change->stretch = is_inference ? (unsigned)((dial->value + size - 1) / size) : 0;
        change->price = is_inference ? format_text("It may be slower.") : NULL;
        turn_dial(plan, change, dial, size);
    }
}

static char *label_pieces(const struct change *change, const struct did *did) {
    (void)change;
    return format_text("Run the batch at %s in %" PRIu64 " pieces%s, and join the results.", did->places, did->pieces,
                       did->dimension ? " along its second dimension" : "");
}

static void split_pass(struct plan *plan, const struct remedy *remedy) {
    const struct incident *incident = remedy->run->incident;
    if (!incident || !place_of(remedy->run->subject, incident->stack)->root_call || is_applied(plan, "pieces") ||
        has_first_dimension(plan, 1))
        return;
    uint64_t pieces = power_of_two_from(MAXIMUM(overflow_of(plan, 0) * 1.2, 2));
    for (unsigned dose = 0; dose < 2; dose++, pieces *= 4) {
        struct change *change = add_change(plan, remedy, "pieces", label_pieces);
        change->is_fallback = dose > 0;
        change->dose = dose;
        ACT(change, split_call, .stack = incident->stack, .pieces = pieces,
            .module = module_path_of(plan, incident->stack));
    }
}

static void work_on_less(struct plan *plan, const struct remedy *remedy) {
    if (isinf(overflow_of(plan, 0))) return;
    struct batch_dials *dials = owned_by(plan, NEW(struct batch_dials));
    *dials = plan->facts.vary ? (struct batch_dials){{find_varied_dial(plan)}} : find_batch_dials(plan);
    struct dial *likeliest = dials->likeliest;
    const struct loader *loader = &plan->facts.loader;
    bool is_one = loader->batch_size && !loader->has_ended ? loader->batch_size == 1 : has_first_dimension(plan, 1);
    /* With no setting for it, a batch can still be split inside its step. */
    if (!likeliest->value && !is_one && !plan->facts.vary)
        *likeliest = (struct dial){.value = loader->batch_size, .is_batch = true};
    for (struct dial *dial = likeliest; dial < likeliest + MOST_BATCH_DIALS; dial++) {
        if (dial->value == 1 || is_applied(plan, "smaller_batch")) continue;
        bool accumulates = dial->is_batch && is_training(plan);
        if (accumulates) accumulate_in_doses(plan, remedy, dial);
        if (dial->name) lower(plan, remedy, dial, accumulates);
    }
    if (!is_training(plan)) split_pass(plan, remedy);
}

static bool trains(const struct remedy *remedy) { return find_phase(remedy->failure) != PHASE_EVALUATION; }

REMEDY(smaller_batch, .price = PRICE_TIME, .is_workaround = true, .act = work_on_less) {
    const struct step_estimate *step = &remedy->failure->state->step_estimate;
    const struct training *framework = training_of(remedy->run);
    const char *setting = !framework ? NULL : trains(remedy) ? framework->batch : framework->evaluation_batch;
    uint64_t room = room_for_step(remedy->failure);
    char *text = NULL;
    if (step->needed > room) /* A twentieth is kept back, as the allocator never packs perfectly. */
        append_text(&text,
                    "%s %s to %u%% of its size or less: judging by the last whole step it needs about %s, and there is "
                    "room for %s.",
                    setting ? "Lower" : "Shrink", setting ? setting : "this batch",
                    (unsigned)(95.0 * (double)room / (double)step->needed), SIZE(step->needed), SIZE(room));
    else
        append_text(
            &text,
            "%s%s, or at batch size 1 %sa smaller input (crop, tile, shorten): activations shrink in proportion.%s",
            setting ? "Lower " : "Use a smaller batch", setting ? setting : "", setting ? "use " : "",
            step->needed ? "" : " No whole training step ran, so the full need is unknown.");
    if (framework && trains(remedy))
        append_text(&text, " To keep the effective batch, raise %s in %s.", framework->accumulation,
                    framework->settings);
    else if (step->needed > room && trains(remedy))
        append_text(&text, " Gradient accumulation keeps the effective batch.");
    return text;
}

REMEDY(limit_length, .price = PRICE_RESULTS, .is_workaround = true) {
    return format_text("Or cut, split or skip the longest samples, or batch them by length: this batch is %" PRIu64
                       " long, and one sample may have padded all the others.",
                       remedy->figure);
}

REMEDY(pass_in_pieces, .price = PRICE_TIME, .is_workaround = true, .act = work_on_less) {
    const struct training *framework = training_of(remedy->run);
    if (framework && framework->evaluation_batch)
        return format_text("Lower %s in %s. Nothing is being trained there.", framework->evaluation_batch,
                           framework->settings);
    return format_text(
        "Give %s a smaller batch: split its input, and join the results. Nothing is being trained there. "
        "At batch size 1, tile or shorten the input.",
        model_call_phrase(remedy->process, remedy->stack).text);
}
