/* Uses narrower numbers. */
#include "diagnose/remedies/precision.h"

#include "base/system.h"
#include "diagnose/frameworks.h"
#include "diagnose/room.h"

#include <math.h>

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

static bool is_float16(const struct remedy *remedy) { return strcmp(half_dtype(remedy), "float16") == 0; }

/* Gradients in float16 underflow unless the loss is scaled. */
static char *describe_autocast(const struct remedy *remedy, const char *opening) {
    const char *dtype = half_dtype(remedy);
    return format_text("%s torch.autocast(\"cuda\", torch.%.*s)%s saves up to %s.%s", opening, (int)strcspn(dtype, " "),
                       dtype, strchrnul(dtype, ' '), SIZE(remedy->saving),
                       is_float16(remedy) ? " Training then needs a GradScaler." : "");
}

const char *short_dtype(const struct remedy *remedy) { return is_float16(remedy) ? "float16" : "bfloat16"; }

static bool may_be_float32(const struct plan *plan, enum category category) {
    uint64_t wide, narrow;
    return !count_float32(state_of(plan), category, &wide, &narrow) || narrow < wide / 10;
}

static void add_autocast(struct plan *plan, struct change *change) {
    wrap_forward_pass(plan, change,
                      OWNED_TEXT(plan, "torch.autocast(\"cuda\", torch.%s)", short_dtype(&change->remedy)));
}

static char *label_autocast(const struct change *change, const struct did *did) {
    return format_text("Compute in %s%s%s.", short_dtype(&change->remedy), *did->places ? ", at " : "", did->places);
}

static void compute_in_half(struct plan *plan, const struct remedy *remedy) {
    const struct training *framework = training_of(remedy->run);
    bool needs_scaler = is_float16(remedy) && !framework && is_training(plan);
    if (needs_scaler || (framework && !framework->bfloat16.name) || !may_be_float32(plan, CATEGORY_ACTIVATIONS) ||
        isinf(overflow_of(plan, 0)) || is_applied(plan, "precision"))
        return;
    struct change *change = add_change(plan, remedy, "precision", label_autocast);
    if (framework)
        set_for_trainer(plan, change, is_float16(remedy) ? framework->float16 : framework->bfloat16);
    else
        add_autocast(plan, change);
}

static char *label_weights(const struct change *change, const struct did *did) {
    return format_text("Keep the weights in %s, at %s%s.", short_dtype(&change->remedy), did->places,
                       change->actions.count > 1 ? ", and run the model under autocast" : "");
}

static const char *const *model_loaders(struct plan *plan) {
    ARRAY(const char *) calls = {0};
    FOR_EACH_FRAMEWORK (framework)
        for (const char *const *call = framework->models ? framework->models->loaders : NULL; call && *call; call++)
            PUSH(calls, *call);
    PUSH(calls, NULL);
    return owned_by(plan, calls.items);
}

static void store_in_half(struct plan *plan, const struct remedy *remedy) {
    static const char *const newer[] = {"dtype", NULL};
    const struct card_state *state = state_of(plan);
    const struct site_usage *weights = largest_usage(state, CATEGORY_WEIGHTS);
    bool is_most = model_state(state) > state->by_category[CATEGORY_ACTIVATIONS] || isinf(overflow_of(plan, 0));
    if (!weights || !is_most || !may_be_float32(plan, CATEGORY_WEIGHTS) || (is_float16(remedy) && is_training(plan)))
        return;
    const char *dtype = OWNED_TEXT(plan, "torch.%s", short_dtype(remedy));
    const char *const *loaders = model_loaders(plan);
    const struct action ways[] = {
        {DO_set_option, .name = "dtype", .value = dtype, .calls = loaders, .only_if_given = true},
        {DO_set_option, .name = "torch_dtype", .value = dtype, .calls = loaders, .unless = newer},
        {DO_convert_weights, .dtype = dtype, .stack = weights->largest_by_category[CATEGORY_WEIGHTS].stack}};
    for (size_t i = 0; i < 2 * COUNT_OF(ways); i++) {
        struct change *change = add_change(plan, remedy, "precision", label_weights);
        change->is_fallback = i > 0;
        if (is_training(plan)) change->price = format_text("Training 16-bit weights can be less stable.");
        PUSH(change->actions, ways[i / 2]);
        if (i % 2) add_autocast(plan, change); /* which casts the inputs, if they are floats */
    }
}

REMEDY(precision_if_float32, .price = PRICE_RESULTS, .condition = "it runs in float32", .is_workaround = true) {
    return describe_autocast(remedy, "If it runs in float32,");
}

REMEDY(narrower_weights_if_float32, .price = PRICE_RESULTS, .condition = "the weights are in float32",
       .is_workaround = true) {
    return format_text("If the weights (%s) are in float32, load them in %s to save half; or quantise them, or spread "
                       "them over more cards.",
                       SIZE(remedy->failure->state->by_category[CATEGORY_WEIGHTS]), half_dtype(remedy));
}

REMEDY(precision, .price = PRICE_RESULTS, .is_workaround = true, .act = compute_in_half) {
    const struct training *framework = training_of(remedy->run);
    if (!framework || !framework->bfloat16.name) return describe_autocast(remedy, "It runs in float32.");
    struct keyword mixed = is_float16(remedy) ? framework->float16 : framework->bfloat16;
    return format_text("It runs in float32. %s=%s in %s saves up to %s.", mixed.name, mixed.value, framework->settings,
                       SIZE(remedy->saving));
}

REMEDY(narrower_weights, .price = PRICE_RESULTS, .is_workaround = true, .act = store_in_half) {
    bool is_unsafe = is_float16(remedy) && remedy->run->subject->backward_nodes;
    return format_text(
        "The weights are float32: load %s in %s to save %s%s. Or quantise them, or spread them over more "
        "cards.",
        is_unsafe ? "those that are frozen" : "them", half_dtype(remedy), is_unsafe ? "up to " : "",
        SIZE(remedy->saving));
}

REMEDY(quantise_weights, .price = PRICE_RESULTS, .is_workaround = true) {
    return format_text("Quantise the weights (%s), or spread them over more cards.",
                       SIZE(remedy->failure->state->by_category[CATEGORY_WEIGHTS]));
}

REMEDY(single_precision, .price = PRICE_RESULTS) {
    return format_text("Convert the inputs of %s with .float(), which halves that tensor.", TARGET(remedy));
}

static char *label_cache(const struct change *change, const struct did *did) {
    (void)change;
    return format_text("Turn autocast's cache on at %s, so that it casts each weight once instead of at every call.",
                       did->places);
}

static void cache_casts(struct plan *plan, const struct remedy *remedy) {
    static const char *const calls[] = {"autocast", NULL};
    struct change *change = add_change(plan, remedy, "autocast_cache", label_cache);
    ACT(change, set_option, .name = "cache_enabled", .value = "True", .calls = calls, .only_if_given = true);
}

REMEDY(cast_weights_once, .price = PRICE_NONE, .act = cache_casts) {
    return format_text("Let autocast cast each weight once: remove cache_enabled=False, and put one autocast around "
                       "all the calls at %s. That frees %s.",
                       TARGET(remedy), SIZE(remedy->saving));
}
