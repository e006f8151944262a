/* One request is out of all proportion. */
#include "diagnose/attention.h"
#include "diagnose/batch.h"
#include "diagnose/logits.h"
#include "views/site_shapes.h"

enum { TIMES_ANY_OTHER = 4 };

static uint64_t largest_allocation(const struct device *device) {
    uint64_t largest = 0;
    FOR_EACH (usage, device->moment.by_site) RAISE(largest, usage->largest);
    return largest;
}

static bool blame_request(struct report *report, const struct failure *failure) {
    const struct place *place = failure->place;
    const char *operation = place->operation ? place->operation : "";
    uint64_t total = failure->device->total, largest = largest_allocation(failure->device);
    char *proportion = failure->request >= 2 * total
                           ? format_text("%.0f times the whole card", (double)failure->request / (double)total)
                           : format_text("%u%% of the card", percent_of(failure->request, total));
    struct outsized outsized = measure_outsized(report, failure);
    struct logits logits = find_logits(failure);
    bool is_outlier = outsized.times >= TIMES_ANY_OTHER;
    if (is_outlier)
        conclude(report, CAUSE_LARGE_REQUEST, "One input is %s than any before", outsized_phrase(&outsized).text);
    else if (logits.has_request)
        conclude(report, CAUSE_LARGE_REQUEST, "The logits are too large, for %s", logits_phrase(&logits).text);
    else
        conclude(report, CAUSE_LARGE_REQUEST, "One request is out of proportion");
    append_text(&report->summary, ": %s asked for %s%s%s, %s.", SITE(place->site), SIZE(failure->request),
                *operation ? " in " : "", operation, proportion);
    free(proportion);
    if (report->tensor) add_evidence(report, "It is %s.", SHAPE(report->tensor));
    if (largest) add_evidence(report, "The largest allocation alive was %s.", SIZE(largest));
    add_evidence(report, "The card was %s short.", SIZE(failure->short_by));
    blame(report, failure->process, failure->incident->stack, failure->request);

    if (is_outlier && outsized.length)
        PROPOSE(report, limit_length, .figure = outsized.length, .is_shown = true);
    else if (is_outlier)
        PROPOSE(report, limit_outliers, AT(failure->incident->stack), .saving = failure->request, .is_shown = true);
    if (logits.has_request) {
        if (is_outlier) add_evidence(report, "Those are logits, for %s.", logits_phrase(&logits).text);
        propose_for_logits(report, failure, &logits);
        propose_less_at_once(report, failure, logits.bytes);
        return true;
    }
    if (propose_for_attention(report, failure) || is_outlier) return true;
    if (place->root_call && contains_any(operation, TEXTS("conv", "linear", "norm", "upsample", "embedding"))) {
        propose_less_at_once(report, failure, failure->request); /* a layer's output has the size that it is meant to */
        return true;
    }
    if (equals_any(operation, TEXTS("aten::add", "aten::sub", "aten::mul", "aten::div", "aten::eq", "aten::where",
                                    "aten::mse_loss", "aten::l1_loss", "aten::rsub", "aten::gt", "aten::lt")))
        PROPOSE(report, check_broadcast, AT(failure->incident->stack), .saving = failure->request);
    else if (equals_any(operation,
                        TEXTS("aten::matmul", "aten::bmm", "aten::mm", "aten::einsum", "aten::cdist", "aten::baddbmm")))
        PROPOSE(report, slice_product, AT(failure->incident->stack), .saving = failure->request);
    else
        PROPOSE(report, check_size, AT(failure->incident->stack), .saving = failure->request);
    if (failure->ledger[ROW_FREE])
        PROPOSE(report, work_in_pieces, AT(failure->incident->stack), .saving = failure->request);
    return true;
}

static bool is_outsized(const struct process *process, uint32_t stack, uint32_t id) {
    const struct shape_record *shape = shape_of(&process->catalog, id);
    const struct shape_record *earlier =
        shape ? largest_earlier_shape(process, stack, shape, process->step_starts[0]) : NULL;
    return earlier && count_elements(shape) >= TIMES_ANY_OTHER * count_elements(earlier);
}

/* The model's own activations are as usual, and something beside them has met a far larger input. */
bool outsized_input_rule(struct report *report, const struct failure *failure) {
    const struct card_state *state = failure->state;
    if (state->step_estimate.scale > 1.5 ||
        !is_outsized(failure->process, failure->incident->stack, failure->incident->shape))
        return false;
    uint64_t outsized = 0;
    uint32_t first = failure->incident->stack;
    FOR_EACH (block, state->blocks) {
        if (block->is_freed || block->step != state->steps_begun || !is_share(block->size, failure, 1) ||
            !is_outsized(failure->process, block->stack, block->shape))
            continue;
        outsized += block->size;
        first = MINIMUM(first, block->stack); /* ids follow the order of first use */
    }
    if (!is_share(outsized + failure->request, failure, 25) ||
        outsized > state->by_category[CATEGORY_OTHER] + state->by_category[CATEGORY_ACTIVATIONS] / 2)
        return false;
    blame(report, failure->process, first, outsized + failure->request);
    conclude(report, CAUSE_LARGE_REQUEST,
             "One input is out of proportion: from %s on, it wants %s of tensors that are usually far smaller.",
             SITE(place_of(failure->process, first)->site), SIZE(outsized + failure->request));
    clear_the_request(report, failure);
    PROPOSE(report, limit_outliers, AT(first), .saving = outsized + failure->request);
    return true;
}

bool impossible_request_rule(struct report *report, const struct failure *failure) {
    bool fits_empty_card = failure->request <= failure->device->total - failure->ledger[ROW_CONTEXT];
    return !fits_empty_card && blame_request(report, failure);
}

bool stands_out(const struct failure *failure) {
    return is_share(failure->request, failure, 40) &&
           failure->request / TIMES_ANY_OTHER >= largest_allocation(failure->device);
}

bool large_request_rule(struct report *report, const struct failure *failure) {
    return stands_out(failure) && blame_request(report, failure);
}
