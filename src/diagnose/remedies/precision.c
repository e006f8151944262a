/* Uses narrower numbers. */
#include "diagnose/frameworks.h"
#include "diagnose/rule.h"

enum { FIRST_CARD_WITH_BFLOAT16 = 80, FIRST_TORCH_WITH_BFLOAT16 = 110 };

/* A snapshot does not tell its card. */
static const char *half_dtype(const struct remedy *remedy) {
    const struct device *device = remedy->run->device;
    int version = torch_version(&remedy->run->subject->catalog);
    const struct card_model *model = remedy->run->options->card.model;
    unsigned architecture = device->architecture ? device->architecture : model ? model->architecture : 0;
    if (version && version < FIRST_TORCH_WITH_BFLOAT16) return "float16";
    if (!architecture) return "bfloat16 (float16 on a T4, a V100 or older)";
    return architecture >= FIRST_CARD_WITH_BFLOAT16 ? "bfloat16" : "float16";
}

/* Gradients in float16 underflow unless the loss is scaled. */
static char *describe_autocast(const struct remedy *remedy, const char *opening) {
    const char *dtype = half_dtype(remedy);
    bool is_float16 = strcmp(dtype, "float16") == 0;
    return format_text("%s torch.autocast(\"cuda\", torch.%.*s)%s saves up to %s.%s", opening, (int)strcspn(dtype, " "),
                       dtype, strchrnul(dtype, ' '), SIZE(remedy->saving),
                       is_float16 ? " Training then needs a GradScaler." : "");
}

REMEDY(precision_if_float32, .price = PRICE_RESULTS, .condition = "it runs in float32") {
    return describe_autocast(remedy, "If it runs in float32,");
}

REMEDY(narrower_weights_if_float32, .price = PRICE_RESULTS, .condition = "the weights are in float32") {
    return format_text("If the weights (%s) are in float32, load them in %s to save half; or quantise them, or spread "
                       "them over more cards.",
                       SIZE(remedy->failure->state->by_category[CATEGORY_WEIGHTS]), half_dtype(remedy));
}

REMEDY(precision, .price = PRICE_RESULTS) {
    const struct training *framework = training_of(remedy);
    if (!framework) return describe_autocast(remedy, "It runs in float32.");
    return format_text("It runs in float32. %s in %s saves up to %s.",
                       strcmp(half_dtype(remedy), "float16") == 0 ? framework->float16 : framework->bfloat16,
                       framework->settings, SIZE(remedy->saving));
}

REMEDY(narrower_weights, .price = PRICE_RESULTS) {
    bool is_unsafe = strcmp(half_dtype(remedy), "float16") == 0 && remedy->run->subject->backward_nodes;
    return format_text(
        "The weights are float32: load %s in %s to save %s%s. Or quantise them, or spread them over more "
        "cards.",
        is_unsafe ? "those that are frozen" : "them", half_dtype(remedy), is_unsafe ? "up to " : "",
        SIZE(remedy->saving));
}

REMEDY(quantise_weights, .price = PRICE_RESULTS) {
    return format_text("Quantise the weights (%s), or spread them over more cards.",
                       SIZE(remedy->failure->state->by_category[CATEGORY_WEIGHTS]));
}

REMEDY(single_precision, .price = PRICE_RESULTS) {
    return format_text("Convert the inputs of %s with .float(), which halves that tensor.", TARGET(remedy));
}

REMEDY(cast_weights_once, .price = PRICE_NONE) {
    return format_text("Let autocast cast each weight once: remove cache_enabled=False, and put one autocast around "
                       "all the calls at %s. That frees %s.",
                       TARGET(remedy), SIZE(remedy->saving));
}
