#include "diagnose/attention.h"

enum { SHORTEST = 128, FIRST_TORCH_WITH_SCALE = 201 };

static void count(struct scores *scores, const struct process *process, uint32_t stack, uint32_t id, uint64_t bytes) {
    const struct shape_record *shape = shape_of(&process->catalog, id);
    if (!shape || shape->rank < 2 || shape->rank > 4) return;
    uint64_t keys = shape->sizes[shape->rank - 1], queries = shape->sizes[shape->rank - 2];
    const char *operation = place_of(process, stack)->operation;
    bool is_square = keys == queries && operation && !contains_any(operation, TEXTS("conv", "norm", "linear"));
    if (MINIMUM(keys, queries) < SHORTEST || !(is_square || (operation && strstr(operation, "softmax")))) return;
    scores->bytes += bytes;
    /* A product makes its result with the batch and the heads as one dimension. */
    if (!contains_any(operation, TEXTS("mm", "matmul", "einsum"))) scores->rank = shape->rank;
    if (bytes > scores->largest) scores->largest = bytes, scores->stack = stack;
}

struct scores find_scores(const struct report *report, const struct card_state *state) {
    const struct run *run = &report->run;
    struct scores scores = {0};
    if (torch_version(&run->subject->catalog) < FIRST_TORCH_WITH_SCALE) return scores;
    if (run->incident) count(&scores, run->subject, run->incident->stack, run->incident->shape, report->requested);
    FOR_EACH (block, state->blocks)
        if (!block->is_freed && (block->category == CATEGORY_ACTIVATIONS || block->category == CATEGORY_OTHER))
            count(&scores, run->subject, block->stack, block->shape, block->size);
    return scores;
}

static bool is_beside_softmax(const struct process *process, const struct location *at) {
    for (uint32_t stack = 0; at->file && at->function && stack < process->stack_uses.count; stack++) {
        const struct place *place = place_of(process, stack);
        const struct location *other = &place->site->at;
        if (place->operation && ends_with(place->operation, "softmax") && !strstr(place->operation, "log_") &&
            other->file && other->function && strcmp(other->file, at->file) == 0 &&
            strcmp(other->function, at->function) == 0)
            return true;
    }
    return false;
}

bool propose_for_attention(struct report *report, const struct failure *failure) {
    struct scores scores = find_scores(report, failure->state);
    if (scores.bytes <= (failure->state->by_category[CATEGORY_ACTIVATIONS] + failure->request) / 2 ||
        !is_beside_softmax(failure->process, &place_of(failure->process, scores.stack)->site->at))
        return false;
    PROPOSE(report, fused_attention, AT(scores.stack), .saving = scores.bytes, .is_shown = true);
    return true;
}
