/* Lets PyTorch's kernel do attention that is written by hand, so that the table of scores is never built. */
#include "diagnose/room.h"

enum { SHORTEST = 128, FIRST_TORCH_WITH_SCALE = 201 };

struct scores {
    uint64_t bytes, largest, rank;
    uint32_t stack;
};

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

static char *label(const struct change *change, const struct did *did) {
    (void)change;
    return format_text("Use scaled_dot_product_attention at %s, which never builds the table of scores.", did->places);
}

static void fuse(struct plan *plan, const struct remedy *remedy) {
    const struct run *run = remedy->run;
    struct scores scores = {0};
    if (run->incident)
        count(&scores, run->subject, run->incident->stack, run->incident->shape, plan->report->requested);
    FOR_EACH (block, state_of(plan)->blocks)
        if (!block->is_freed && (block->category == CATEGORY_ACTIVATIONS || block->category == CATEGORY_OTHER))
            count(&scores, run->subject, block->stack, block->shape, block->size);
    if (scores.bytes < run->device->total / 5 || torch_version(&run->subject->catalog) < FIRST_TORCH_WITH_SCALE) return;
    struct change *change = add_change(plan, remedy, "fused_attention", label);
    change->price = format_text("The kernel rounds otherwise, and draws other numbers for any dropout.");
    ACT(change, fuse_attention, .stack = scores.stack, .rank = scores.rank);
}

REMEDY(fused_attention, .price = PRICE_NONE, .is_workaround = true, .act = fuse) {
    return format_text("Use scaled_dot_product_attention, which never builds the table of scores.");
}
