/* Shrinks the gradients and the optimizer state. */
#include "diagnose/frameworks.h"
#include "diagnose/rule.h"

REMEDY(lighter_optimizer, .price = PRICE_RESULTS) {
    const struct training *framework = training_of(remedy);
    if (framework && framework->lighter_optimizer)
        return format_text("Give %s an optimizer with less state, as with %s: this one needs %s.", framework->settings,
                           framework->lighter_optimizer, SIZE(remedy->saving));
    return format_text("Use an optimizer with less state (8-bit Adam, Adafactor, SGD): this one needs %s.",
                       SIZE(remedy->saving));
}

REMEDY(fewer_parameters, .price = PRICE_RESULTS) {
    const struct catalog *catalog = &remedy->run->subject->catalog;
    return format_text(
        "Train fewer parameters (freeze layers, LoRA), or %s. A smaller batch will not help much: activations "
        "are only %s.",
        runs_in(catalog, "/torch/distributed/fsdp/") ? "give FSDP more ranks, or its CPU offload"
        : torch_version(catalog) >= 111              ? "shard them over more cards with FSDP"
                                                     : "put some layers on another card",
        SIZE(remedy->failure->state->by_category[CATEGORY_ACTIVATIONS]));
}

REMEDY(foreach_off, .price = PRICE_TIME) {
    return format_text("Give the optimizer foreach=False, or fused=True. Its step at %s then needs no copy of the "
                       "weights, which saves up to %s.",
                       TARGET(remedy), SIZE(remedy->saving));
}

REMEDY(gradients_in_buckets, .price = PRICE_NONE) {
    return format_text("Give DistributedDataParallel gradient_as_bucket_view=True. Its buckets are a second copy of "
                       "the gradients, %s.",
                       SIZE(remedy->saving));
}
