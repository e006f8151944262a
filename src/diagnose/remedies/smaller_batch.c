/* Works on less at a time. */
#include "diagnose/batch.h"
#include "diagnose/dials.h"
#include "diagnose/frameworks.h"
#include "diagnose/room.h"
#include "diagnose/tied_batch.h"
#include "replay/beside.h"

#include <math.h>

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

static char *label_more_parts(const struct change *change, const struct did *did) {
    return format_text("Multiply %s by %u, so that each batch is run in that many times as many parts.", did->names,
                       change->stretch);
}

/* One way to accumulate, in one dose. The dial may have no name. */
struct splitting {
    const struct remedy *remedy;
    const struct dial *dial;
    uint64_t parts;
    unsigned dose;
    size_t first; /* the change that leads its chain */
};

static struct change *add_accumulation(struct plan *plan, struct splitting how) {
    struct change *change = add_lowering(plan, how.remedy, how.dial, how.dial->value / how.parts, label_accumulation);
    change->stretch = (unsigned)how.parts;
    change->is_last_resort = !how.dial->value; /* nothing shows that the job has a batch */
    change->dose = how.dose;
    change->is_fallback = plan->changes.count > how.first + 1;
    return change;
}

/* The job's own setting comes first, and then its trainer's. */
static void accumulate_by_setting(struct plan *plan, struct splitting how) {
    const struct training *trainer = training_of(how.remedy->run);
    const struct dial *dial = how.dial;
    struct dial own = find_accumulation_dial(plan), whole = find_whole_batch_dial(plan, dial);
    if (whole.name && own.origin == FROM_CODE) own = (struct dial){0}; /* it is only what the job works out */
    struct tied_batch tied = find_tied_batch(plan, batch_keys_of(how.remedy->run));
    if (!own.value && !whole.name && !trainer && !tied.keys) return;
    uint64_t ranks = count_ranks(how.remedy->run), read = plan->facts.loader.batch_size;
    struct change *change = add_accumulation(plan, how);
    change->sets_accumulation = true;
    change->is_customary = own.value || whole.name || tied.keys || trainer->depth;
    if (tied.keys) {
        if (!split_tied_batch(plan, change, &tied, dial, how.parts)) change->label = label_more_parts;
        return;
    }
    if (own.value > 1 && dial->value == read * own.value * ranks) { /* the job divides the one by the other */
        change->label = label_more_parts;
        turn_dial(plan, change, &own, own.value * how.parts);
        return;
    }
    turn_dial(plan, change, dial, dial->value / how.parts);
    if (own.value)
        turn_dial(plan, change, &own, own.value * how.parts);
    else if (whole.name && !whole.value && !trainer)
        turn_dial(plan, change, &whole, dial->value * ranks);
    else if (!whole.value)
        set_for_trainer(plan, change, (struct keyword){trainer->accumulation, OWNED_TEXT(plan, "%" PRIu64, how.parts)})
            ->multiplies = true;
}

static void accumulate_in_loop(struct plan *plan, struct splitting how) {
    const struct training *trainer = training_of(how.remedy->run);
    if (trainer && trainer->depth) return;
    struct change *change = add_accumulation(plan, how);
    ACT(change, accumulate, .stack = activation_stack(plan), .parts = how.parts, .setting = how.dial->id);
}

/* The effective batch stays only if the parts divide it, also once it is shared among the ranks. */
static void in_doses(struct plan *plan, struct splitting how, void (*accumulate)(struct plan *, struct splitting)) {
    enum { MOST_PARTS = 1 << 16 };
    double least = MAXIMUM(overflow_of(plan, 0), 2);
    uint64_t batch = how.dial->value ? how.dial->value : 1024, read = plan->facts.loader.batch_size;
    if (read > 1 && batch % read == 0 && !plan->facts.loader.has_ended) batch = read;
    for (how.parts = 2; how.parts <= MINIMUM(batch, MOST_PARTS) && how.dose < DOSES; how.parts++) {
        if (batch % how.parts || ((double)how.parts < least && how.parts < batch)) continue;
        accumulate(plan, how);
        how.dose++;
    }
}

static void lower(struct plan *plan, const struct remedy *remedy, const struct dial *dial, size_t first,
                  bool is_customary) {
    bool is_inference = dial->is_batch && !is_training(plan);
    struct tied_batch tied = find_tied_batch(plan, batch_keys_of(remedy->run));
    /* A smaller batch trains differently, so the first that is tried may fill the room up to the margin. */
    double overflow = overflow_of(plan, 0) * (is_inference ? 1 : 90.0 / (100 - MARGIN_PERCENT));
    struct lower_values values = lower_values_for(dial->value, overflow);
    for (const struct lower_value *each = values.list; each->value; each++) {
        struct change *change = add_lowering(plan, remedy, dial, each->value, label_lowering);
        change->is_fallback = plan->changes.count > first + 1;
        change->dose = each->dose;
        change->alters_results = !is_inference;
        change->is_customary = is_customary;
        change->stretch = is_inference ? (unsigned)((dial->value + each->value - 1) / each->value) : 0;
        change->price = is_inference ? format_text("It may be slower.") : NULL;
        resize_tied_batch(plan, change, &tied, dial, each->value);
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
        leads_with(plan->report, state_of(plan), 1))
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

/* Each dial is a fallback for the one before, which the job may ignore. A patch to the loop is a change of its own
 * where settings can do the work, since those who keep settings files would rather change them than shared code. */
static void shrink_batch(struct plan *plan, const struct remedy *remedy, const struct dials *dials) {
    const struct dial *likeliest = dials->likeliest;
    bool accumulates = likeliest->is_batch && is_training(plan);
    struct splitting how = {remedy, .first = plan->changes.count}, in_loop = {remedy, likeliest, .first = how.first};
    FOR_EACH_DIAL (dial, dials) {
        how.dial = dial;
        if (accumulates && dial->name) in_doses(plan, how, accumulate_by_setting);
    }
    bool has_accumulation = plan->changes.count > how.first;
    bool has_settings = has_accumulation || likeliest->origin == FROM_SETTINGS;
    if (accumulates && !has_settings) in_doses(plan, in_loop, accumulate_in_loop);
    FOR_EACH_DIAL (dial, dials)
        if (dial->name) lower(plan, remedy, dial, how.first, has_settings && !has_accumulation);
    in_loop.first = plan->changes.count;
    if (accumulates && has_settings) in_doses(plan, in_loop, accumulate_in_loop);
}

static void work_on_less(struct plan *plan, const struct remedy *remedy) {
    if (isinf(overflow_of(plan, 0))) return;
    struct dials *dials = owned_by(plan, NEW(struct dials));
    *dials = plan->facts.vary ? find_varied_dials(plan) : find_batch_dials(plan);
    struct dial *likeliest = dials->likeliest;
    const struct loader *loader = &plan->facts.loader;
    bool is_one = loader->batch_size && !loader->has_ended ? loader->batch_size == 1
                                                           : leads_with(plan->report, state_of(plan), 1);
    /* With no setting for it, a batch can still be split inside its step. */
    if (!likeliest->value && !is_one && !plan->facts.vary)
        *likeliest = (struct dial){.value = loader->batch_size, .is_batch = true};
    if (likeliest->value != 1 && !is_applied(plan, "smaller_batch")) shrink_batch(plan, remedy, dials);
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

/* figure: its length. */
REMEDY(limit_length, .price = PRICE_RESULTS, .is_workaround = true) {
    bool is_alone = remedy->failure->state->step_estimate.needed == 0;
    return format_text(
        "Split inputs this long into shorter pieces, or cut or skip them: this one is %" PRIu64 " long.%s",
        remedy->figure, is_alone ? "" : " One sample may have padded all the others, which batching by length avoids.");
}

REMEDY(smaller_sample, .price = PRICE_RESULTS, .is_workaround = true, .act = work_on_less) {
    return format_text("Use a smaller input (crop, tile, shorten): the tensors hold one sample, and activations shrink "
                       "in proportion to it.");
}

REMEDY(sample_in_pieces, .price = PRICE_TIME, .is_workaround = true, .act = work_on_less) {
    return format_text("Give %s its one input in tiles or shorter pieces, and join the results. Nothing is being "
                       "trained there.",
                       model_call_phrase(remedy->process, remedy->stack).text);
}

REMEDY(part_of_graph, .price = PRICE_RESULTS, .is_workaround = true) {
    return format_text(
        "Work on a part of the graph at a time, by sampling neighbours or taking the edges in slices, or "
        "aggregate with a sparse product: %s makes a row for each edge.",
        model_call_phrase(remedy->process, remedy->stack).text);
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
