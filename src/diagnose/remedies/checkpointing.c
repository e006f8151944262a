/* Computes activations again instead of saving them. */
#include "diagnose/frameworks.h"
#include "diagnose/rule.h"

REMEDY(checkpointing, .price = PRICE_TIME) {
    const struct training *framework = training_of(remedy);
    bool has_switch = remedy->site->at.file && strstr(remedy->site->at.file, "/transformers/models/");
    if (has_switch && framework && framework->checkpointing)
        return format_text("Recompute instead of saving: set %s in %s. Up to %s is being saved for backward.",
                           framework->checkpointing, framework->settings, SIZE(remedy->saving));
    if (has_switch)
        return format_text("Recompute instead of saving: call the model's "
                           "gradient_checkpointing_enable({\"use_reentrant\": False}). Up to %s is "
                           "being saved for backward.",
                           SIZE(remedy->saving));
    return format_text(
        "Recompute instead of saving: wrap the repeated blocks around %s in torch.utils.checkpoint, with "
        "use_reentrant=False. Up to %s is being saved for backward.",
        TARGET(remedy), SIZE(remedy->saving));
}

REMEDY(checkpointing_if_training, .price = PRICE_TIME, .condition = "this is training") {
    return format_text(
        "A snapshot does not show whether these are saved for backward. If this is training, wrap the repeated "
        "blocks around %s in torch.utils.checkpoint. If it is not, make sure that %s runs under torch.no_grad().",
        TARGET(remedy), model_call_phrase(remedy->process, remedy->stack).text);
}

REMEDY(checkpointing_if_layers, .price = PRICE_TIME, .condition = "the loop is a model's layers") {
    return format_text("If the loop is a model's layers, use a smaller batch or torch.utils.checkpoint instead.");
}
