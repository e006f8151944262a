#include "fix/answer.h"
#include "render/fit/fit.h"
#include "render/json/values.h"

static json_t *change_value(const json_t *job) {
    json_t *value = json_object();
    static const char *const keys[] = {"text", "kind", "kinds", "command", "edit", "edit_folder", "edit_encoding"};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        json_object_set(value, keys[i], json_object_get(job, keys[i]));
    char *price = describe_price(job);
    SET(value, "price", text_value(price));
    free(price);
    SET(value, "results", json_string("unchecked"));
    SET(value, "changes_results", json_true()); /* false is a claim, and needs a measurement */
    return value;
}

static json_t *failure_value(const struct failed_request *request) {
    if (!request->site) return json_null();
    return json_pack("{so so si so}", "requested", number_or_null(request->bytes, request->bytes), "file",
                     text_value(request->site->at.file), "line", request->site->at.line, "step",
                     number_or_null(request->step, request->step));
}

static void add_likeness(json_t *root, const struct failure_likeness *likeness) {
    bool is_known = likeness->recorded.site && likeness->twins.site;
    SET(root, "same_request", is_known ? json_boolean(likeness->is_same_request) : json_null());
    SET(root, "same_line", is_known ? json_boolean(likeness->is_same_line) : json_null());
    SET(root, "recorded_failure", failure_value(&likeness->recorded));
    SET(root, "twin_failure", failure_value(&likeness->twins));
}

json_t *search_value(const struct trial_runner *runner, const struct search *search) {
    const struct report *report = &search->unchanged->report;
    json_t *fixes = json_array();
    FOR_EACH (attempt, search->attempts) {
        json_t *fix = change_value(attempt->job);
        SET(fix, "fits", json_boolean(attempt->result == RESULT_FITS));
        SET(fix, "result", json_string(result_keys[attempt->result]));
        SET(fix, "outcome", text_value(attempt->outcome));
        SET(fix, "finished", json_boolean(attempt->has_finished));
        SET(fix, "peak_allocated", number(attempt->peak_allocated));
        SET(fix, "trial", number(attempt->trial_number));
        ADD(fixes, fix);
    }
    json_t *root = json_pack("{si sb sb sb sb so}", "schema", 1, "simulated", true, "reproduced", search->is_reproduced,
                             "by_rate", search->is_by_rate, "interrupted", is_interrupted(), "fixes", fixes);
    SET(root, "cause",
        text_value(!search->is_reproduced ? NULL : cause_key(search->is_by_rate ? CAUSE_GROWTH : report->cause)));
    add_likeness(root, &search->likeness);
    SET(root, "learned_workspaces", number(search->learned_workspaces));
    SET(root, "convolutions_modelled", json_boolean(search->has_modelled_convolution));
    SET(root, "caught", json_boolean(search->is_caught));
    SET(root, "ending", json_string(trial_ending_keys[search->unchanged->ending]));
    SET(root, "need", search->need.cards.count ? fit_value(&search->need) : json_null());
    unsigned sharded = cards_for_sharding(&search->need);
    SET(root, "sharded_cards", number_or_null(sharded, sharded));
    SET(root, "trials", number(runner->trials));
    SET(root, "seconds", json_real((double)search->milliseconds / 1000));
    SET(root, "longest_trial_seconds", json_real((double)runner->longest_trial_ms / 1000));
    return root;
}

void add_variation_values(json_t *fit, const struct sizing *sizing) {
    SET(fit, "largest", number_or_null(sizing->largest, sizing->largest));
    SET(fit, "varied", text_value(sizing->varied));
    SET(fit, "change", text_of(sizing->job, "text") ? change_value(sizing->job) : json_null());
}
