/* Shortens a sequence or a crop, where no batch is small enough. */
#include "diagnose/batch.h"
#include "diagnose/dials.h"
#include "diagnose/room.h"

#include <math.h>

#define LENGTH                                                                                                   \
    "^(\\w+_)?((seq(uence)?|context|ctx|cutoff|max|chunk|segment|sample|source|target)_?(len(gth)?)|block_size|" \
    "segment_size|bptt|n_ctx|(num|n)_(frames|points))$"
#define SIDE                                                                                                   \
    "^(\\w+_)?((crop|img|image|input|gt|hr|tile|roi|spatial|patch|train|fine)_?(size|sz|res)|crop|resolution|" \
    "tile|size)$"

/* As a dimension of a large tensor. A model that predicts the next token may work on one fewer. */
static bool is_shown_in(const struct card_state *state, uint64_t value, unsigned times) {
    uint64_t most = 0, matching = 0;
    FOR_EACH (block, state->blocks) {
        if (block->is_freed || (block->category != CATEGORY_ACTIVATIONS && block->category != CATEGORY_OTHER)) continue;
        const struct shape_record *shape = shape_of(state->places->catalog, block->shape);
        unsigned count = 0;
        for (unsigned at = 0; shape && at < shape->rank; at++)
            count += shape->sizes[at] == value || shape->sizes[at] == value - 1;
        RAISE(most, block->size);
        if (count >= times) RAISE(matching, block->size);
    }
    return matching > most / 256;
}

/* A patch's size is the crop in restoration, but in a vision transformer it is the model's, and small. */
static unsigned likelihood_of_length(const struct plan *plan, const struct job_setting *setting) {
    enum { SHORTEST = 48 };
    if (setting->value < SHORTEST) return 0;
    bool is_length = is_named(setting->key, LENGTH),
         is_vague = is_named(setting->key, "^size$|_size$") &&
                    !is_named(setting->key, "crop|im|gt|hr|tile|roi|spat|patch|inp|block|segm");
    if (!is_length && (!is_named(setting->key, SIDE) || (is_vague && !is_named(setting->context, "crop|resize"))))
        return 0;
    unsigned times = is_length ? 1 : 2;
    if (!is_shown_in(state_of(plan), setting->value, times) && !is_shown_in(needed_state(plan), setting->value, times))
        return 0;
    return is_for_other_phase(plan, setting) ? 1 : 2;
}

static void shrink_input(struct plan *plan, const struct remedy *remedy) {
    double overflow = overflow_of(plan, 0);
    uint64_t batch = plan->facts.loader.has_ended ? 0 : plan->facts.loader.batch_size;
    bool is_one = batch ? batch == 1 : leads_with(plan->report, state_of(plan), 1);
    if (isinf(overflow) || plan->facts.vary || is_applied(plan, "shorter_input") ||
        !(is_one || is_applied(plan, "smaller_batch")))
        return;
    struct dials *dials = owned_by(plan, NEW(struct dials));
    *dials = likeliest_dials(plan, likelihood_of_length, false);
    size_t first = plan->changes.count;
    FOR_EACH_DIAL (dial, dials) {
        char *key = key_of_setting(dial->name);
        struct lower_values values = lower_values_for(dial->value, is_named(key, LENGTH) ? overflow : sqrt(overflow));
        free(key);
        for (const struct lower_value *each = values.list; each->value; each++) {
            struct change *change = add_change(plan, remedy, "shorter_input", label_by_wording);
            change->remedy.detail = dial;
            change->remedy.figure = each->value;
            change->is_fallback = plan->changes.count > first + 1;
            change->dose = each->dose;
            change->price = format_text("The model then sees less of each sample.");
            turn_dial(plan, change, dial, each->value);
        }
    }
}

REMEDY(shorter_input, .price = PRICE_RESULTS, .is_workaround = true, .act = shrink_input) {
    const struct dial *dial = remedy->detail;
    return format_text("Lower %s from %" PRIu64 " to %" PRIu64 ".", dial->name, dial->value, remedy->figure);
}
