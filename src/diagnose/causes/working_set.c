/* Live tensors really fill the card. */
#include "diagnose/attention.h"
#include "diagnose/batch.h"
#include "diagnose/frameworks.h"
#include "diagnose/logits.h"

void list_categories(struct report *report, const struct card_state *state) {
    char *text = describe_kinds(state->by_category);
    if (text && strchr(text, ',')) add_evidence(report, "By kind: %s.", text);
    free(text);
}

bool count_float32(const struct card_state *state, enum category category, uint64_t *bytes, uint64_t *narrower) {
    uint64_t known = 0;
    *bytes = *narrower = 0;
    FOR_EACH (block, state->blocks) {
        const char *dtype = block->category == category && !block->is_freed ? dtype_of_block(state, block) : NULL;
        if (!dtype) continue;
        known += block->size;
        *bytes += strcmp(dtype, "float32") == 0 ? block->size : 0;
        *narrower += ends_with(dtype, "float16") ? block->size : 0;
    }
    return known > state->by_category[category] / 2;
}

/* Saved activations that have the shape of a weight, several to each weight: autocast's, with its cache off. */
static uint64_t weight_copies(const struct card_state *state) {
    enum { MOST_SHAPES = 64 };
    const struct catalog *catalog = state->places->catalog;
    ARRAY(struct weight_shape {
        const struct shape_record *shape;
        uint64_t weights, copies, bytes;
    })
    shapes = {0};
    for (int pass = 0; pass < 2; pass++) {
        FOR_EACH (block, state->blocks) {
            const struct shape_record *shape = shape_of(catalog, block->shape);
            if (!shape || shape->rank < 2 || block->category != (pass ? CATEGORY_ACTIVATIONS : CATEGORY_WEIGHTS))
                continue;
            struct weight_shape *known = NULL;
            FOR_EACH (each, shapes)
                if (has_same_sizes(each->shape, shape)) known = each;
            if (!pass && known) known->weights++;
            if (!pass && !known && shapes.count < MOST_SHAPES) PUSH(shapes, (struct weight_shape){shape, 1, 0, 0});
            if (pass && known && known->shape->dtype != shape->dtype) known->copies++, known->bytes += block->size;
        }
    }
    uint64_t bytes = 0;
    FOR_EACH (each, shapes)
        if (each->copies >= 3 * each->weights) bytes += each->bytes / each->copies * (each->copies - each->weights);
    free(shapes.items);
    return bytes;
}

/* Zeros, unless they are most of the activations. */
static struct logits filling_logits(const struct failure *failure) {
    struct logits logits = find_logits(failure);
    bool are_most = logits.bytes > (failure->state->by_category[CATEGORY_ACTIVATIONS] + failure->request) / 2;
    return are_most ? logits : (struct logits){0};
}

/* With no graph a pass holds few activations at once, unless the job collects them, as for hidden states. May be NULL.
 */
static const struct holder_total *find_collector(const struct report *report, const struct card_state *state) {
    FOR_EACH (holder, report->holders.groups)
        if (holder->how == HOLD_REFERENCE && holder->count >= 4 && holder->largest.category == CATEGORY_ACTIVATIONS &&
            !holder->largest.in_graph && holder->chain.links[holder->chain.count - 1].kind == STEP_ITEM &&
            holder->bytes > state->by_category[CATEGORY_ACTIVATIONS] / 2)
            return holder;
    return NULL;
}

/* In training, the whole step bears it out. */
static bool is_outlier(const struct report *report, const struct failure *failure, const struct outsized *outsized) {
    return outsized->times >= 2 && (report->phase != PHASE_TRAINING || failure->state->step_estimate.scale >= 2);
}

static void propose_for_activations(struct report *report, const struct failure *failure,
                                    const struct site_usage *top) {
    const struct card_state *state = failure->state;
    const struct step_estimate *step = &state->step_estimate;
    uint64_t saved = SUM_OF(state, graph_bytes);
    bool is_saved = saved > state->by_category[CATEGORY_ACTIVATIONS] / 2, knows_intent = has_findings(state->census);
    bool needs_no_graph =
        knows_intent && (state->trained_steps ? report->phase == PHASE_EVALUATION : !state->census->may_train);
    if (is_saved && needs_no_graph && SUM_OF(state, never_trained) > saved / 2) {
        add_evidence(report, "They are saved for a backward pass, and this part of the job has none.");
        PROPOSE(report, no_grad, AT(top->stack), .saving = saved, .is_shown = true);
    }
    uint64_t room = room_for_step(failure), copies = weight_copies(state), wide, narrow;
    if (copies > state->by_category[CATEGORY_ACTIVATIONS] / 3) {
        add_evidence(report,
                     "%s of them are copies of the weights in another dtype: each call casts them anew, and saves its "
                     "copy for backward.",
                     SIZE(copies));
        PROPOSE(report, cast_weights_once, AT(top->stack), .saving = copies, .is_shown = true);
        if (copies > state->by_category[CATEGORY_ACTIVATIONS] / 4 * 3) return;
    }
    if (step->needed > room && step->scale > 1.1)
        add_evidence(report, "This step's activations are %.1f times those of the last whole step.", step->scale);
    struct outsized outsized = measure_outsized(report, failure);
    if (is_outlier(report, failure, &outsized) && outsized.length)
        PROPOSE(report, limit_length, .figure = outsized.length, .is_shown = true);
    const struct holder_total *collector = find_collector(report, state);
    if (collector)
        PROPOSE(report, collect_less, AT(collector->stored_at ? collector->stored_at : top->stack),
                .saving = collector->bytes, .detail = collector, .is_shown = true);
    struct logits logits = filling_logits(failure);
    if (logits.bytes)
        propose_for_logits(report, failure, &logits);
    else
        propose_for_attention(report, failure);
    propose_less_at_once(report, failure, state->by_category[CATEGORY_ACTIVATIONS]);
    if (logits.bytes) return; /* they are in no layer, and a loss is in float32 whatever the model is in */
    if (is_saved && !needs_no_graph) {
        if (!runs_in(&failure->process->catalog, "/torch/utils/checkpoint.py"))
            PROPOSE(report, checkpointing, AT(top->stack), .saving = saved);
        if (SUM_OF(state, never_trained) > saved / 2 && !failure->place->in_backward &&
            (!knows_intent || state->trained_steps))
            PROPOSE(report, no_grad_if_inference, AT(top->stack), .saving = saved);
    }
    if (!can_see(&failure->process->catalog, SEES_GRAPHS) && can_see(&failure->process->catalog, SEES_BLOCKS))
        PROPOSE(report, checkpointing_if_training, AT(top->stack));
    if (count_float32(state, CATEGORY_ACTIVATIONS, &wide, &narrow)) {
        if (narrow < wide / 10) PROPOSE(report, precision, .saving = wide / 2);
    } else if (torch_version(&failure->process->catalog) >= 110) {
        PROPOSE(report, precision_if_float32, .saving = state->by_category[CATEGORY_ACTIVATIONS] / 2);
    }
}

static void propose_for_model_state(struct report *report, const struct failure *failure, enum category most) {
    const uint64_t *held = failure->state->by_category;
    if (failure->place->in_foreach && failure->place->category == CATEGORY_OPTIMIZER_TEMPORARIES) {
        add_evidence(report,
                     "The optimizer's foreach step works on all weights at once, and so wants one more copy of them.");
        PROPOSE(report, foreach_off, AT(failure->incident->stack), .saving = held[CATEGORY_WEIGHTS]);
    }
    if (held[CATEGORY_BUCKETS] && held[CATEGORY_GRADIENTS] > held[CATEGORY_BUCKETS] / 2)
        PROPOSE(report, gradients_in_buckets, .saving = MINIMUM(held[CATEGORY_BUCKETS], held[CATEGORY_GRADIENTS]));
    const struct census *census = has_findings(failure->state->census) ? failure->state->census : NULL;
    uint64_t to_come = census && report->phase == PHASE_TRAINING ? census->state_to_come : 0,
             optimizer = held[CATEGORY_OPTIMIZER] + to_come;
    if (optimizer && (failure->place->category == CATEGORY_OPTIMIZER || most == CATEGORY_OPTIMIZER ||
                      to_come > held[CATEGORY_WEIGHTS]))
        PROPOSE(report, lighter_optimizer, .saving = optimizer);
    if (held[CATEGORY_GRADIENTS] + to_come > held[CATEGORY_WEIGHTS] / 8 || failure->place->in_backward)
        PROPOSE(report, fewer_parameters, .saving = held[CATEGORY_GRADIENTS] + optimizer);
    uint64_t wide, narrow;
    if (!count_float32(failure->state, CATEGORY_WEIGHTS, &wide, &narrow))
        PROPOSE(report, narrower_weights_if_float32, .saving = held[CATEGORY_WEIGHTS] / 2);
    else if (wide > narrow)
        PROPOSE(report, narrower_weights, .saving = wide / 2);
    else
        PROPOSE(report, quantise_weights, .saving = held[CATEGORY_WEIGHTS] / 2);
}

/* Whether the optimizer had run before the step that began that many steps ago, and no weights have come since. */
static bool has_fitted(const struct failure *failure, size_t steps_ago) {
    const struct process *process = failure->process;
    uint64_t first_update = UINT64_MAX, later_weights = 0;
    for (uint32_t stack = 0; stack < process->stack_uses.count; stack++) {
        enum category category = place_of(process, stack)->category;
        if (process->stack_uses.items[stack].count &&
            (category == CATEGORY_OPTIMIZER || category == CATEGORY_OPTIMIZER_TEMPORARIES))
            first_update = MINIMUM(first_update, process->stack_uses.items[stack].first);
    }
    FOR_EACH (block, failure->state->blocks)
        if (block->category == CATEGORY_WEIGHTS && process->stack_uses.items[block->stack].last > first_update)
            later_weights += block->size;
    return first_update < process->step_starts[steps_ago] && !is_share(later_weights, failure, 5);
}

/* A model that has got through whole steps is not what is new, however much of the card it takes. */
static enum category main_kind(const struct failure *failure) {
    const struct card_state *state = failure->state;
    const struct step_estimate *step = &state->step_estimate;
    const uint64_t *held = state->by_category;
    if (state->trained_steps > 1 && step->scale > 1.5 && held[CATEGORY_ACTIVATIONS] > step->held / 2)
        return CATEGORY_ACTIVATIONS;
    enum category most = main_category(held), asked = failure->place->category;
    bool is_model = most == CATEGORY_WEIGHTS || most == CATEGORY_OPTIMIZER || most == CATEGORY_GRADIENTS ||
                    most == CATEGORY_BUCKETS;
    if (!is_model || (asked != CATEGORY_ACTIVATIONS && asked != CATEGORY_OTHER) || !has_fitted(failure, 1)) return most;
    return held[CATEGORY_OTHER] > held[CATEGORY_ACTIVATIONS] + (asked == CATEGORY_ACTIVATIONS ? failure->request : 0)
               ? CATEGORY_OTHER
               : CATEGORY_ACTIVATIONS;
}

static bool is_mostly_model_state(const struct failure *failure) {
    const uint64_t *held = failure->state->by_category;
    enum category most = main_kind(failure);
    return most == CATEGORY_WEIGHTS || most == CATEGORY_OPTIMIZER || most == CATEGORY_BUCKETS ||
           (most == CATEGORY_GRADIENTS && held[CATEGORY_GRADIENTS] <= 2 * held[CATEGORY_WEIGHTS]);
}

/* The gradients and optimizer state that a first step had not made yet. */
static uint64_t still_to_come(const struct report *report, const struct failure *failure) {
    const struct census *census = failure->state->census;
    if (!has_findings(census) || report->phase == PHASE_EVALUATION || report->phase == PHASE_GENERATION ||
        (failure->state->trained_steps > 1 && !census->state_to_come) || has_fitted(failure, 0))
        return 0;
    return census->gradients_to_come + census->state_to_come;
}

bool will_model_overflow(const struct report *report, const struct failure *failure) {
    uint64_t to_come = still_to_come(report, failure);
    return to_come && model_state(failure->state) + to_come > available_bytes(failure);
}

static void say_what_was_to_come(struct report *report, const struct failure *failure) {
    if (!is_share(still_to_come(report, failure), failure, 1) ||
        (report->phase != PHASE_TRAINING && !will_model_overflow(report, failure)))
        return;
    uint64_t gradients = failure->state->census->gradients_to_come, optimizer = failure->state->census->state_to_come;
    char *text = NULL;
    if (gradients) append_text(&text, "%s of gradients", SIZE(gradients));
    if (optimizer) append_text(&text, "%s%s of optimizer state", text ? " and " : "", SIZE(optimizer));
    add_evidence(report, "Still to come in this first step: %s.", text);
    free(text);
}

const struct site_usage *blame_working_set(struct report *report, const struct failure *failure) {
    const struct card_state *state = failure->state;
    uint64_t live = failure->ledger[ROW_TENSORS] + failure->ledger[ROW_OUTSIDE];
    if (!live || live + failure->request < available_bytes(failure) / 10 * 6 ||
        is_share(failure->ledger[ROW_UNATTRIBUTED] - out_of_reach(state), failure, 25))
        return NULL;

    enum category most = main_kind(failure);
    bool is_beside_model = most != main_category(state->by_category) && state->by_category[most] &&
                           !state->by_site.items[0].by_category[most];
    const struct site_usage *top =
        blame_by(report, failure->process, state,
                 is_beside_model ? offsetof(struct site_usage, by_category) + most * sizeof(uint64_t)
                                 : offsetof(struct site_usage, bytes));
    if (!top) return NULL;
    list_categories(report, state);
    clear_the_request(report, failure);

    say_what_was_to_come(report, failure);
    if (will_model_overflow(report, failure) || is_mostly_model_state(failure))
        propose_for_model_state(report, failure, most);
    else if (most == CATEGORY_ACTIVATIONS || most == CATEGORY_GRADIENTS)
        propose_for_activations(report, failure, top);
    else
        PROPOSE(report, hold_less_at_once, AT(top->stack), .saving = top->bytes);
    return top;
}

static char *describe_activations(struct report *report, const struct failure *failure) {
    const uint64_t *held = failure->state->by_category;
    struct outsized outsized = measure_outsized(report, failure);
    bool batch = is_outlier(report, failure, &outsized);
    char *text = NULL;
    struct logits logits = filling_logits(failure);
    if (batch)
        append_text(&text, "One %s is %s than any before, and its ",
                    leads_with(report, failure->state, 1) ? "input" : "batch", outsized_phrase(&outsized).text);
    if (logits.bytes) {
        append_text(&text, "%sogits and their copies fill the card: %s%s, for %s", batch ? "l" : "L",
                    SIZE(logits.bytes), logits.has_request ? " with the one that failed" : "",
                    logits_phrase(&logits).text);
    } else if (find_collector(report, failure->state) && !batch) {
        const struct holder_total *collector = find_collector(report, failure->state);
        append_text(&text, "%s collects %" PRIu64 " of the model's outputs, %s", collector->name, collector->count,
                    SIZE(collector->bytes));
    } else {
        append_text(&text, "%sctivations fill %sthe card, %s of them", batch ? "a" : "A",
                    main_category(held) == CATEGORY_ACTIVATIONS ? "" : "the rest of ",
                    SIZE(held[CATEGORY_ACTIVATIONS]));
    }
    return text;
}

bool working_set_rule(struct report *report, const struct failure *failure) {
    const struct site_usage *top = blame_working_set(report, failure);
    if (!top) return false;
    const uint64_t *held = failure->state->by_category;
    enum category most = main_kind(failure);
    const char *unit = most == CATEGORY_OUTSIDE || !failure->device->has_blocks ? "allocation" : "tensor";
    char *whole =
        will_model_overflow(report, failure)
            ? format_text("The model itself is too large for the card, with any batch: weights, gradients "
                          "and optimizer state will take %s",
                          SIZE(model_state(failure->state) + still_to_come(report, failure)))
        : is_mostly_model_state(failure)
            ? format_text("The model itself fills the card: weights, gradients and optimizer state take %s",
                          SIZE(held[CATEGORY_WEIGHTS] + held[CATEGORY_GRADIENTS] + held[CATEGORY_BUCKETS] +
                               held[CATEGORY_OPTIMIZER]))
        : most == CATEGORY_ACTIVATIONS ? describe_activations(report, failure)
        : most != main_category(held)
            ? format_text(
                  "The model has fitted whole steps, and other tensors now fill the rest of the card, %s of them",
                  SIZE(held[most]))
            : format_text("Live %ss fill the card, %s of them", unit,
                          SIZE(failure->ledger[ROW_TENSORS] + failure->ledger[ROW_OUTSIDE]));
    conclude(report, CAUSE_WORKING_SET, "%s; %s holds the most, %s in %" PRIu64 " %s%s.", whole, SITE(top->site),
             SIZE(top->bytes), top->count, unit, plural(top->count));
    free(whole);
    return true;
}
