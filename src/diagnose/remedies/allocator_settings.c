/* Changes to PyTorch's allocator that a replay has tried. */
#include "diagnose/changes.h"

static char *label(const struct change *change, const struct did *did) {
    (void)did;
    return format_text("Set %s=%s.", change->actions.items->name, change->actions.items->value);
}

static void configure(struct plan *plan, const struct remedy *remedy) {
    if (is_applied(plan, "allocator_settings")) return;
    struct change *change = add_change(plan, remedy, "allocator_settings", label);
    ACT(change, set_variable, .name = "PYTORCH_CUDA_ALLOC_CONF",
        .value = remedy->setting && *remedy->setting ? remedy->setting : "expandable_segments:True");
}

REMEDY(allocator_settings, .price = PRICE_NONE, .act = configure) {
    const struct whatif *replays = &remedy->failure->replays;
    char *outcome = describe_variant(replays, remedy->replayed), *doubts = describe_doubts(replays, remedy->replayed);
    char *text =
        *remedy->replayed->settings
            ? format_text("Set PYTORCH_CUDA_ALLOC_CONF=%s before the job starts.", remedy->replayed->settings)
            : format_text("Remove the allocator settings, %s.", recorded_settings(&remedy->run->subject->catalog));
    append_text(&text, " Replayed with %s reserved, %s.", SIZE(remedy->replayed->peak_reserved), outcome);
    if (doubts) append_text(&text, " That is approximate: %s.", doubts);
    free(outcome);
    free(doubts);
    return text;
}
