/* Words and values for what looking ahead found. */
#include "base/size.h"
#include "base/system.h"
#include "render/fit/fit.h"
#include "render/json/values.h"

static void append_shape(char **text, const struct shown_batch *batch) {
    for (size_t i = 0; i < batch->rank; i++) append_text(text, "%s%s", i ? " by " : "", GROUPED(batch->shape[i]));
}

static void append_worst(char **text, const struct outlook *outlook, uint64_t need) {
    const struct shown_batch *worst = &outlook->worst;
    if (outlook->is_worst_in_evaluation)
        append_text(text, "Batch %s of the evaluation", GROUPED(worst->number));
    else if (worst->step)
        append_text(text, "Step %s", GROUPED(worst->step));
    else
        append_text(text, "The worst batch that can be drawn");
    if (outlook->is_worst_at_peak)
        append_text(text, " needs %s: ", SIZE(need));
    else
        append_text(text,
                    worst->step ? " has the largest batch, and does not set the peak: " : " does not set the peak: ");
    if (worst->length) {
        append_text(text, worst->are_tokens ? "one sample has %s tokens" : "one sample is %s long",
                    GROUPED(worst->length));
    } else {
        append_text(text, "its shape is ");
        append_shape(text, worst);
    }
    if (outlook->holds && worst->length && worst->look == outlook->failing.look)
        append_text(text, ", and the card holds %s", GROUPED(outlook->holds));
    append_text(text, ". ");
    if (outlook->longer > 1) append_text(text, "%s samples are longer than that. ", GROUPED(outlook->longer));
}

char *describe_outlook(const struct fit *fit) {
    const struct outlook *outlook = &fit->outlook;
    char *text = NULL;
    if (outlook->has_varied) append_worst(&text, outlook, fit->cards.items[0].smallest_card);
    bool is_said =
        outlook->is_worst_at_peak && !outlook->is_worst_in_evaluation && outlook->fails_at_step == outlook->worst.step;
    if (outlook->is_by_rate) {
        append_text(&text, "At the rate at which it grows, it fills the card at about step %s%s. ",
                    GROUPED(outlook->fails_at_step), outlook->steps_in_all ? "" : ", if it runs that long");
    } else if (outlook->fails_at_step && !is_said) {
        append_text(&text, "It first runs out of memory %s step %s%s%s. ",
                    outlook->fails_in_evaluation                     ? "in the evaluation after"
                    : outlook->failing.step > outlook->fails_at_step ? "at about"
                                                                     : "at",
                    GROUPED(outlook->fails_at_step), outlook->failing_site ? ", at " : "",
                    outlook->failing_site ? outlook->failing_site->name : "");
    }
    if (outlook->has_varied && outlook->data.is_random && !outlook->is_worst_in_evaluation)
        append_text(&text, "The order is random, so the step is not fixed. ");
    if (text) text[strlen(text) - 1] = '\0';
    return text;
}

json_t *outlook_value(const struct outlook *outlook) {
    const struct shown_batch *worst = &outlook->worst;
    if (!outlook->data.is_told) return json_null();
    json_t *batch = !worst->rank ? json_null()
                                 : json_pack("{so so so sb}", "step", number_or_null(worst->step, worst->step), "shape",
                                             numbers(worst->shape, worst->rank), "length",
                                             number_or_null(worst->length, worst->length), "evaluation",
                                             outlook->is_worst_in_evaluation);
    return json_pack("{so sb ss sb so so so}", "batches", number(outlook->data.batches), "whole",
                     outlook->data.ending == LOOK_WHOLE, "ending", look_ending_keys[outlook->data.ending], "random",
                     outlook->data.is_random, "worst", batch, "length_that_fits",
                     number_or_null(outlook->holds, outlook->holds), "longer_samples",
                     number_or_null(outlook->longer, outlook->longer));
}
