#include "state/naming.h"

#include "sites/shapes.h"

#include <string.h>

/* "model.layers[*]" for model.layers[*].mlp and model.layers[*].attention. */
static void keep_common_part(char *path, const char *other) {
    size_t common = 0;
    for (size_t i = 0; !i || (path[i - 1] && path[i - 1] == other[i - 1]); i++)
        if (strchr(".[", path[i]) && strchr(".[", other[i])) common = i;
    path[common] = '\0';
}

static void apply_census(struct places *places, const struct card_state *state, struct block *block) {
    static const enum category categories[ROLES] = {[ROLE_WEIGHT] = CATEGORY_WEIGHTS,
                                                    [ROLE_GRADIENT] = CATEGORY_GRADIENTS,
                                                    [ROLE_OPTIMIZER_STATE] = CATEGORY_OPTIMIZER};
    const struct named_storage *storage = named_storage_of(state, block);
    if (storage && categories[storage->role] && block->category != CATEGORY_BUCKETS) {
        block->category = (uint8_t)categories[storage->role];
        block->in_graph = false;
    }
    /* A model that only a cycle keeps is garbage, and no part of the one that is in use. */
    const struct holder *holder = holder_of_block(state, block);
    if (storage && holder && holder->how == HOLD_CYCLE && categories[storage->role]) block->category = CATEGORY_OTHER;
    const char *module = module_of_block(state, block);
    char **path = &places->of_stack[block->stack].module_path;
    if (module && *path) keep_common_part(*path, module);
    if (module && !*path) *path = format_text("%s", module);
}

/* Where a block's shape is unknown, its bytes bound the number of its elements. */
static double most_elements_in(const struct catalog *catalog, const struct block *block) {
    return block->shape ? count_elements(shape_of(catalog, block->shape)) : (double)block->size;
}

/* No weight's gradient is larger than the largest weight. The rest of what a backward pass makes grows with the batch.
 */
static bool is_gradient_of_activation(const struct card_state *state, const struct block *block,
                                      double largest_weight) {
    const struct named_storage *storage = named_storage_of(state, block);
    bool is_flat = !block->shape || shape_of(state->places->catalog, block->shape)->rank < 2; /* as FSDP joins them */
    return largest_weight > 0 && !is_flat && most_elements_in(state->places->catalog, block) > largest_weight &&
           !(storage && storage->role == ROLE_GRADIENT);
}

void settle_categories(struct places *places, struct card_state *state) {
    double largest_weight = 0;
    FOR_EACH (block, state->blocks) {
        if (has_findings(state->census) && !block->is_freed) apply_census(places, state, block);
        if (block->category == CATEGORY_WEIGHTS) RAISE(largest_weight, most_elements_in(places->catalog, block));
    }
    FOR_EACH (block, state->blocks)
        if (block->category == CATEGORY_GRADIENTS && is_gradient_of_activation(state, block, largest_weight))
            block->category = CATEGORY_ACTIVATIONS;
}
