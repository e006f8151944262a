/* Cuts the few samples that are far longer than the rest, to a length that a trial has shown to fit. */
#include "base/size.h"
#include "diagnose/dials.h"
#include "diagnose/frameworks.h"
#include "diagnose/room.h"

#define LIMIT "^(model_)?(max|cutoff)_?(seq(uence)?_|source_|input_|text_)?len(gth)?$"

static unsigned likelihood_of_limit(const struct plan *plan, const struct job_setting *setting) {
    return setting->value >= plan->facts.long_samples.longest && is_named(setting->key, LIMIT);
}

static char *label(const struct change *change, const struct did *did) {
    const struct long_samples_found *found = change->remedy.detail;
    const struct action *action = change->actions.items;
    char *text = action->verb == DO_cut_batch
                     ? format_text("Cut each batch to a length of %s, at %s", GROUPED(found->holds), did->places)
                     : format_text("Set %s to %s", action->name ?: did->names, GROUPED(found->holds));
    append_text(&text, ".");
    if (found->longer)
        append_text(&text, " That cuts %s sample%s in %s %s batches%s.", GROUPED(found->longer), plural(found->longer),
                    found->is_whole ? "all" : "the first", GROUPED(found->batches),
                    found->is_of_rank ? " of one rank" : "");
    return text;
}

static struct change *add_limit(struct plan *plan, const struct remedy *remedy) {
    struct change *change = add_change(plan, remedy, "shorter_input", label);
    struct long_samples_found *found = owned_by(plan, NEW(struct long_samples_found));
    *found = plan->facts.long_samples;
    change->remedy.detail = found;
    change->is_always_tried = true;
    change->price = format_text("The model does not see what comes after that in a sample.");
    return change;
}

static void limit_length(struct plan *plan, const struct remedy *remedy) {
    const struct long_samples_found *found = &plan->facts.long_samples;
    const struct training *trainer = training_of(remedy->run);
    const struct trainer_switch *own = trainer ? find_trainer_switch(plan, trainer->lengths) : NULL;
    struct dials *dials = owned_by(plan, NEW(struct dials));
    *dials = likeliest_dials(plan, likelihood_of_limit, false);
    size_t first = plan->changes.count;
    FOR_EACH_DIAL (dial, dials) turn_dial(plan, add_limit(plan, remedy), dial, found->holds);
    if (own)
        set_for_trainer(plan, add_limit(plan, remedy),
                        (struct keyword){own->keyword.name, OWNED_TEXT(plan, "%" PRIu64, found->holds)});
    if (found->fields) {
        struct change *change = add_limit(plan, remedy);
        ACT(change, cut_batch, .process = plan->facts.with_room->subject, .stack = found->read_at,
            .fields = found->fields, .number = found->holds);
    }
    fall_back_in_turn(plan, first);
}

REMEDY(length_limit, .price = PRICE_RESULTS, .is_workaround = true, .act = limit_length) {
    return format_text("Cut the longest samples.");
}
