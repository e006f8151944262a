#include "diagnose/logits.h"

#include <stdio.h>

enum { FEWEST_CLASSES = 1000, MOST_HEADS = 4 };

uint64_t last_size(const struct shape_record *shape) {
    return shape && shape->rank >= 2 ? shape->sizes[shape->rank - 1] : 0;
}

/* A layer's width is in many weights. The classes are in the head and the embedding, of a model or two. */
static bool is_count_of_classes(const struct card_state *state, uint64_t size) {
    unsigned weights = 0;
    FOR_EACH (block, state->blocks) {
        const struct shape_record *shape = shape_of(state->places->catalog, block->shape);
        if (block->category != CATEGORY_WEIGHTS || !last_size(shape)) continue;
        if (shape->sizes[0] != size && last_size(shape) == size) return false; /* a further layer reads it */
        weights += shape->sizes[0] == size;
    }
    return size >= FEWEST_CLASSES && weights <= MOST_HEADS;
}

/* A head that is not known by its name is a linear layer wider than any hidden one. */
static bool is_in_loss(const struct place *place, const struct shape_record *shape) {
    enum { WIDEST_LAYER = 30000 };
    if (place->operation && last_size(shape) >= WIDEST_LAYER && !place->in_backward && place->root_call &&
        strcmp(place->operation, "aten::linear") == 0)
        return true;
    const char *const *names =
        TEXTS("cross_entropy", "log_softmax", "nll_loss", "logsumexp", "LogSoftmax", "NllLoss", "lm_head");
    return (place->operation && contains_any(place->operation, names)) ||
           (place->node && contains_any(place->node, names)) ||
           (place->module_path && contains_any(place->module_path, names));
}

static bool is_logits(const struct block *block, const struct shape_record *shape, uint64_t classes) {
    return !block->is_freed && last_size(shape) == classes &&
           (block->category == CATEGORY_ACTIVATIONS || block->category == CATEGORY_OTHER);
}

struct logits logits_in(const struct process *process, const struct card_state *state, const struct incident *incident,
                        uint64_t requested) {
    const struct catalog *catalog = &process->catalog;
    const struct shape_record *request = incident ? shape_of(catalog, incident->shape) : NULL;
    const struct shape_record *seen =
        last_size(request) && is_in_loss(place_of(process, incident->stack), request) ? request : NULL;
    FOR_EACH (block, state->blocks) {
        const struct shape_record *shape = shape_of(catalog, block->shape);
        if (last_size(shape) && is_logits(block, shape, last_size(shape)) &&
            is_in_loss(place_of(process, block->stack), shape) &&
            (!seen || count_elements(shape) > count_elements(seen)))
            seen = shape;
    }
    if (!seen || !is_count_of_classes(state, last_size(seen))) return (struct logits){0};
    struct logits logits = {.classes = last_size(seen), .has_request = last_size(request) == last_size(seen)};
    logits.rows = (uint64_t)(count_elements(seen) / (double)logits.classes);
    logits.bytes = logits.has_request ? requested : 0;
    FOR_EACH (block, state->blocks)
        if (is_logits(block, shape_of(catalog, block->shape), logits.classes)) logits.bytes += block->size;
    FOR_EACH (shape, catalog->shapes) logits.are_of_tokens |= shape->rank == 3 && last_size(shape) == logits.classes;
    return logits;
}

struct logits find_logits(const struct failure *failure) {
    return logits_in(failure->process, failure->state, failure->incident, failure->request);
}

void propose_for_logits(struct report *report, const struct failure *failure, const struct logits *logits) {
    const struct place *place = failure->place;
    bool is_scored = place->operation && contains_any(place->operation, TEXTS("softmax", "logsumexp"));
    if (SUM_OF(failure->state, graph_bytes) || place->in_backward || !can_see(&failure->process->catalog, SEES_GRAPHS))
        PROPOSE(report, loss_in_chunks, .saving = logits->bytes, .is_shown = true);
    else if (report->phase == PHASE_GENERATION && !is_scored)
        PROPOSE(report, last_logits_only, .saving = logits->bytes, .is_shown = true);
    else
        PROPOSE(report, logits_in_slices, AT(failure->incident->stack), .saving = logits->bytes, .figure = is_scored,
                .is_shown = true);
}

struct phrase logits_phrase(const struct logits *logits) {
    struct phrase phrase;
    snprintf(phrase.text, sizeof phrase.text,
             logits->are_of_tokens ? "%.30s tokens by a vocabulary of %.30s" : "%.30s rows by %.30s classes",
             GROUPED(logits->rows), GROUPED(logits->classes));
    return phrase;
}
