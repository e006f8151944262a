/* Has the trainer cut each sample short, for when even a batch of one is too much. */
#include "diagnose/frameworks.h"
#include "diagnose/room.h"

#include <math.h>

enum { SHORTEST = 128, DOSES = 2 };

/* The second dimension of the largest activation of one sample. */
static uint64_t length_of_sample(const struct card_state *state) {
    uint64_t length = 0, most = 0;
    FOR_EACH (block, state->blocks) {
        const struct shape_record *shape = shape_of(state->places->catalog, block->shape);
        if (block->is_freed || block->category != CATEGORY_ACTIVATIONS || !shape || shape->rank != 3 ||
            shape->sizes[0] > 2 || block->size <= most) /* a pair of answers is one sample */
            continue;
        most = block->size;
        length = shape->sizes[1];
    }
    return length;
}

static char *label(const struct change *change, const struct did *did) {
    (void)did;
    const struct action *action = change->actions.items;
    return format_text("Set %s=%s, so that longer samples are cut: this one has %" PRIu64 " tokens.", action->name,
                       action->value, change->remedy.figure);
}

static void cut_samples(struct plan *plan, const struct remedy *remedy) {
    const struct training *trainer = training_of(remedy->run);
    const struct trainer_switch *own = trainer ? find_trainer_switch(plan, trainer->lengths) : NULL;
    double overflow = overflow_of(plan, 0);
    if (!own || plan->facts.loader.batch_size != 1 || isinf(overflow) || is_applied(plan, "shorter_input")) return;
    uint64_t length = length_of_sample(state_of(plan));
    uint64_t cut = (uint64_t)((double)length / MAXIMUM(overflow, 1.1));
    while (cut & (cut - 1)) cut &= cut - 1;
    for (unsigned dose = 0; dose < DOSES && cut >= SHORTEST; dose++, cut /= 2) {
        struct change *change = add_change(plan, remedy, "shorter_input", label);
        change->remedy.figure = length;
        change->is_fallback = dose > 0;
        change->dose = dose;
        change->price = format_text("What comes after that in a sample is not trained on.");
        set_for_trainer(plan, change, (struct keyword){own->keyword.name, OWNED_TEXT(plan, "%" PRIu64, cut)});
    }
}

REMEDY(shorter_sequence, .price = PRICE_RESULTS, .is_workaround = true, .act = cut_samples) {
    return format_text("Cut the longest samples.");
}
