#include "render/whatif/whatif.h"

#include "base/size.h"
#include "base/text.h"
#include "diagnose/report.h"
#include "render/json/values.h"

static const char *settings_of(const struct whatif *whatif, const struct variant *variant) {
    return variant->settings ? variant->settings : recorded_settings(&whatif->process->catalog);
}

/* A job whose memory grows does not last: with more room it only fails later. */
static bool lasts(const struct variant *variant) { return variant->fits && !variant->is_growing && !variant->is_tight; }
static bool is_close(const struct variant *variant) { return variant->is_tight && !variant->is_growing; }

static void put_line(struct terminal *terminal, enum style style, int indent, char *text) {
    put(terminal, PLAIN, "%*s", indent, "");
    put_wrapped(terminal, style, indent, text);
    free(text);
}

static void put_variant(struct terminal *terminal, const struct whatif *whatif, const struct variant *variant) {
    const char *settings = settings_of(whatif, variant);
    put(terminal, lasts(variant) ? BOLD : ALARM, "  %s",
        lasts(variant)      ? "fits "
        : is_close(variant) ? "tight"
                            : "fails");
    put(terminal, CODE, "  %s", *settings ? settings : "default settings");
    if (variant->model)
        put(terminal, PLAIN, " on %s (%s)", variant->model->name, SIZE(variant->card));
    else if (variant->card)
        put(terminal, PLAIN, " on a card of %s", SIZE(variant->card));
    if (!variant->settings && !variant->card) put(terminal, PLAIN, " (as recorded)");
    end_line(terminal);

    char *outcome = describe_variant(whatif, variant);
    char *text = format_text("Peak reserved %s", SIZE(variant->peak_reserved));
    if (variant->least_peak_reserved < variant->most_peak_reserved / 100 * 99)
        append_text(&text, " (%s to %s, by the order of CUDA's addresses)", SIZE(variant->least_peak_reserved),
                    SIZE(variant->most_peak_reserved));
    append_text(&text, ": %s.", outcome);
    if (variant->depends_on_order && !variant->is_growing)
        append_text(&text, " With another order of addresses it %s.", variant->fits ? "fails" : "fits");
    if (variant->skipped_workspaces) append_text(&text, " cuDNN would have to pick slower plans.");
    put_line(terminal, PLAIN, 9, text);
    free(outcome);
}

static void put_smallest_card(struct terminal *terminal, const struct answer *answer) {
    static const char *const scopes[] = {"the whole recording", "the job only up to its failed request",
                                         "the job to the end of its failing step"};
    char *text = format_text("Smallest card: %s", SIZE(answer->smallest_card));
    if (answer->best && answer->smallest_card_at_best < answer->smallest_card / 100 * 99)
        append_text(&text, ", or %s with %s", SIZE(answer->smallest_card_at_best),
                    *answer->best->settings ? answer->best->settings : "default settings");
    append_text(&text, ", context included.");
    if (held_by_others(&answer->whatif))
        append_text(&text, " So is the %s that other processes held.", SIZE(held_by_others(&answer->whatif)));
    append_text(&text, " That holds %s. A real card may need %d%% more.", scopes[answer->whatif.reach], MARGIN_PERCENT);
    end_line(terminal);
    put_line(terminal, PLAIN, 0, text);
}

void render_answer_text(struct terminal *terminal, const struct answer *answer) {
    const struct whatif *whatif = &answer->whatif;
    char *who = describe_process(&answer->run, whatif->process), *doubts = describe_doubts(whatif, NULL);
    put_line(terminal, BOLD, 0,
             format_text("vramtrace: a replay of GPU %u%s, %s", whatif->device->index,
                         card_size_phrase(whatif->device).text, who));
    end_line(terminal);
    FOR_EACH (variant, whatif->variants) put_variant(terminal, whatif, variant);
    if (answer->smallest_card) put_smallest_card(terminal, answer);
    end_line(terminal);
    if (has_unreplayed_cache(&answer->run))
        put_line(terminal, PLAIN, 0,
                 format_text("Only this process was replayed. A setting may also change what the job's others hold."));
    if (whatif->is_growing)
        put_line(
            terminal, PLAIN, 0,
            format_text("Memory grows from step to step, %s: see vramtrace report.",
                        has_finished(whatif) ? "so a longer run needs more" : "which no setting or card will mend"));
    put_line(terminal, DIM, 0,
             doubts ? format_text("These answers are approximate: %s.", doubts)
                    : format_text("Checked: a replay of the recorded settings matches the recording block for block."));
    if (is_snapshot(whatif->process))
        put_line(terminal, DIM, 0,
                 format_text("A snapshot does not tell its card or what was held outside PyTorch. Another card is "
                             "given a typical context (%s for a size), and nothing else.",
                             SIZE(PLAIN_CONTEXT)));
    if (!knows_card(whatif->device) && !whatif->fatal && !whatif->variants.items[0].card)
        put_line(terminal, DIM, 0, format_text("No failure shows the card's size, so without --card anything fits."));
    if (is_simulated(&answer->run))
        put_line(terminal, DIM, 0, format_text("The recording was made on the simulated GPU."));
    free(who);
    free(doubts);
}

static json_t *variant_value(const struct whatif *whatif, const struct variant *variant) {
    static const char *const reaches[] = {"trace", "request", "step"};
    char *outcome = describe_variant(whatif, variant), *doubts = describe_doubts(whatif, variant);
    json_t *value = json_object();
    SET(value, "fits", json_boolean(lasts(variant)));
    SET(value, "tight", json_boolean(is_close(variant)));
    SET(value, "peak_reserved", number(variant->peak_reserved));
    SET(value, "peak_reserved_range",
        json_pack("[oo]", number(variant->least_peak_reserved), number(variant->most_peak_reserved)));
    SET(value, "conf", text_value(settings_of(whatif, variant)));
    SET(value, "card",
        number_or_null(variant->card || knows_card(whatif->device),
                       variant->card ? variant->card : whatif->device->total));
    SET(value, "shown", json_string(reaches[whatif->reach]));
    SET(value, "summary", text_value(outcome));
    SET(value, "more_steps", number_or_null(variant->has_more_steps, variant->more_steps));
    SET(value, "fails_at",
        variant->fits ? json_null()
                      : site_value(whatif->process, variant->failure.stack, variant->failure.size, false));
    SET(value, "approximate", json_boolean(doubts != NULL));
    SET(value, "doubts", text_value(doubts));
    free(outcome);
    free(doubts);
    return value;
}

void render_answer_json(FILE *file, const struct answer *answer) {
    const struct whatif *whatif = &answer->whatif;
    json_t *root = variant_value(whatif, &whatif->variants.items[0]), *others = json_array();
    for (size_t i = 1; i < whatif->variants.count; i++) ADD(others, variant_value(whatif, &whatif->variants.items[i]));
    SET(root, "schema", json_integer(1));
    SET(root, "simulated", json_boolean(is_simulated(&answer->run)));
    SET(root, "pid", pid_value(whatif->process));
    SET(root, "device", number(whatif->device->index));
    SET(root, "matches_recording", json_boolean(!whatif->differences));
    SET(root, "smallest_card", number_or_null(answer->smallest_card, answer->smallest_card));
    SET(root, "best_conf", text_value(answer->best ? answer->best->settings : NULL));
    SET(root, "alternatives", others);
    print_json(file, root);
}
