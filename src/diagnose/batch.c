#include "diagnose/batch.h"

#include "sites/shapes.h"
#include "views/site_shapes.h"

#include <stdio.h>

/* A mask or a table of positions has a first dimension of one in any batch, but is small beside its like. */
bool leads_with(const struct report *report, const struct card_state *state, uint64_t size) {
    enum { RANKS = 6 };
    uint64_t largest[RANKS] = {0}, matching[RANKS] = {0}, most = 0;
    for (size_t i = 0; i <= state->blocks.count; i++) {
        const struct block *block = i < state->blocks.count ? &state->blocks.items[i] : NULL;
        if (block &&
            (block->is_freed || (block->category != CATEGORY_ACTIVATIONS && block->category != CATEGORY_OTHER)))
            continue;
        const struct shape_record *shape = block ? shape_of(state->places->catalog, block->shape) : report->tensor;
        uint64_t bytes = block ? block->size : report->requested;
        if (!shape || shape->rank < 2 || shape->rank >= RANKS) continue;
        RAISE(most, bytes);
        RAISE(largest[shape->rank], bytes);
        if (shape->sizes[0] == size) RAISE(matching[shape->rank], bytes);
    }
    for (size_t rank = 2; rank < RANKS; rank++)
        if (matching[rank] > largest[rank] / 2 && matching[rank] > most / 1024) return true;
    return false;
}

static bool is_gathering(const struct place *place) {
    return place->operation && equals_any(place->operation, TEXTS("aten::index", "aten::index_select"));
}

/* The length of the longest list or pair of lists of indices that the job made outside its model. */
static uint64_t count_edges(const struct failure *failure) {
    uint64_t edges = 0;
    FOR_EACH (block, failure->state->blocks) {
        const struct shape_record *shape = shape_of(&failure->process->catalog, block->shape);
        if (block->is_freed || !shape || !shape->rank || place_of(failure->process, block->stack)->root_call) continue;
        const char *dtype = dtype_name(shape->dtype);
        if (dtype && starts_with(dtype, "int") && (shape->rank == 1 || (shape->rank == 2 && shape->sizes[0] == 2)))
            RAISE(edges, shape->sizes[shape->rank - 1]);
    }
    return edges;
}

/* A graph network may add a loop to each node. Experts that gather their tokens get far fewer rows. */
static bool has_row_for_each(const struct shape_record *shape, uint64_t edges) {
    return shape && shape->rank > 1 && shape->sizes[0] >= edges && shape->sizes[0] <= 2 * edges;
}

/* With no loader, those are the edges of all its data. */
static bool works_on_whole_graph(const struct report *report, const struct failure *failure) {
    if (!has_trait(failure->state, JOB_HAS_NO_LOADER) || failure->state->step > 2) return false;
    uint64_t edges = count_edges(failure), gathered = 0;
    FOR_EACH (block, failure->state->blocks)
        if (!block->is_freed && is_gathering(place_of(failure->process, block->stack)) &&
            has_row_for_each(shape_of(&failure->process->catalog, block->shape), edges))
            gathered += block->size;
    if (is_gathering(failure->place) && has_row_for_each(report->tensor, edges)) gathered += failure->request;
    return gathered > (failure->state->by_category[CATEGORY_ACTIVATIONS] + failure->request) / 5;
}

void propose_less_at_once(struct report *report, const struct failure *failure, uint64_t saving) {
    const struct card_state *state = failure->state;
    bool is_inference = !SUM_OF(state, graph_bytes) && !failure->place->in_backward && !state->step_estimate.needed &&
                        report->phase != PHASE_TRAINING && can_see(&failure->process->catalog, SEES_GRAPHS);
    uint32_t stack = failure->incident->stack;
    if (works_on_whole_graph(report, failure))
        PROPOSE(report, part_of_graph, AT(stack), .saving = saving);
    else if (leads_with(report, state, 1) && is_inference)
        PROPOSE(report, sample_in_pieces, AT(stack), .saving = saving);
    else if (leads_with(report, state, 1))
        PROPOSE(report, smaller_sample, .saving = saving);
    else if (is_inference && report->phase != PHASE_GENERATION)
        PROPOSE(report, pass_in_pieces, AT(stack), .saving = saving);
    else
        PROPOSE(report, smaller_batch, .saving = saving);
}

struct outsized measure_outsized(const struct report *report, const struct failure *failure) {
    const struct shape_record *shape = report->tensor;
    const struct shape_record *earlier = shape ? largest_earlier_shape(failure->process, failure->incident->stack,
                                                                       shape, failure->process->step_starts[0])
                                               : NULL;
    if (!earlier) return (struct outsized){0};
    struct outsized outsized = {earlier, count_elements(shape) / MAXIMUM(count_elements(earlier), 1), 0};
    size_t first = 0, grown = 0;
    for (size_t i = shape->rank; i--;)
        if (shape->sizes[i] != earlier->sizes[i]) first = i, grown++;
    /* Attention's tensors have the length twice. So have square images, which have channels before it. */
    bool is_table =
        grown == 2 && first + 2 == shape->rank && shape->sizes[first] == shape->sizes[first + 1] &&
        !(failure->place->operation && contains_any(failure->place->operation, TEXTS("conv", "norm", "upsample")));
    if (first && shape->rank >= 3 && (grown == 1 || is_table) && shape->sizes[first] > earlier->sizes[first]) {
        outsized.length = shape->sizes[first];
        outsized.times = (double)outsized.length / (double)MAXIMUM(earlier->sizes[first], 1);
    }
    return outsized;
}

struct phrase outsized_phrase(const struct outsized *outsized) {
    struct phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%.*f times %s", outsized->times < 10, outsized->times,
             outsized->length ? "longer" : "larger");
    return phrase;
}
