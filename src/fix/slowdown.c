#include "fix/slowdown.h"

#include "base/system.h"
#include "base/text.h"

#include <math.h>

char *rates_setting(const struct trial_plan *plan) {
    const struct card_model *model = plan->card.model;
    if (!model) model = card_model_like(plan->architecture ? plan->architecture : 80, plan->card.capacity);
    const struct card_rates *rates = &model->rates;
    return format_text(
        "VRAMTRACE_TRIAL_RATES={\"single\": %ue12, \"tf32\": %ue12, \"half\": %ue12, \"memory\": %ue9, \"link\": %ue9}",
        rates->single, rates->tf32, rates->half, rates->memory, rates->link);
}

static double seconds_of(const json_t *span) { return json_number_value(json_array_get(span, 0)); }
static double inputs_of(const json_t *span) { return json_number_value(json_array_get(span, 1)); }

/* A job with no modules shows no input. */
static double ratio_of(const json_t *before, const json_t *after, bool is_same_work) {
    bool has_inputs = inputs_of(before) > 0 && inputs_of(after) > 0;
    if (!has_inputs && !is_same_work) return 0;
    double share = has_inputs ? inputs_of(after) / inputs_of(before) : 1;
    return seconds_of(before) > 0 ? seconds_of(after) / seconds_of(before) / share : 0;
}

static int smaller_first(const void *a, const void *b) { return COMPARE(*(const double *)a, *(const double *)b); }

/* The first step also sets things up, and any other may log, evaluate or save. */
static double median_of_steps(const json_t *before, const json_t *after, bool is_same_work) {
    size_t count = MINIMUM(json_array_size(before), json_array_size(after));
    ARRAY(double) ratios = {0};
    for (size_t at = count > 1; at < count; at++) {
        double ratio = ratio_of(json_array_get(before, at), json_array_get(after, at), is_same_work);
        if (ratio) PUSH(ratios, ratio);
    }
    SORT(ratios, smaller_first);
    double median = ratios.count ? (ratios.items[(ratios.count - 1) / 2] + ratios.items[ratios.count / 2]) / 2 : 0;
    free(ratios.items);
    return median;
}

double slowdown_between(const json_t *before, const json_t *after, bool is_same_work) {
    const json_t *old_steps = json_object_get(before, "steps"), *new_steps = json_object_get(after, "steps");
    if (json_array_size(old_steps) || json_array_size(new_steps))
        return median_of_steps(old_steps, new_steps, is_same_work);
    /* With no optimizer, two runs compare only if they got equally far. */
    const json_t *old = json_object_get(before, "rest"), *new = json_object_get(after, "rest");
    bool have_ended =
        json_is_true(json_object_get(before, "has_ended")) && json_is_true(json_object_get(after, "has_ended"));
    return have_ended || fabs(inputs_of(new) - inputs_of(old)) < inputs_of(old) / 10 ? ratio_of(old, new, is_same_work)
                                                                                     : 0;
}

char *describe_slowdown(double slowdown) {
    if (slowdown >= 1.975) return format_text("about %.*f times as slowly", slowdown < 3, slowdown);
    double percent = 100 * (MAXIMUM(slowdown, 1 / slowdown) - 1), unit = percent < 10 ? 1 : 5;
    if (percent < 1) return format_text("about as fast");
    return format_text("about %.0f%% %s", unit * (unsigned)(percent / unit + 0.5), slowdown > 1 ? "slower" : "faster");
}
