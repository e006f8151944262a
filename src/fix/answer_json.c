#include "fix/answer.h"
#include "render/fit/fit.h"
#include "render/json/values.h"

static json_t *texts_value(const char *const *texts) {
    json_t *list = json_array();
    for (; *texts; texts++) ADD(list, text_value(*texts));
    return list;
}

static json_t *change_value(const struct candidate *candidate, const struct results *results) {
    const struct writing *writing = &candidate->writing;
    json_t *value = json_object();
    char *price = describe_price(candidate, results);
    SET(value, "text", text_value(candidate->text));
    SET(value, "kind", text_value(candidate->kind));
    SET(value, "kinds", texts_value(candidate->kinds.items));
    SET(value, "needs", texts_value(candidate->needs.items));
    SET(value, "command", texts_value((const char *const *)writing->command.items));
    SET(value, "edit", text_value(writing->edit));
    SET(value, "edit_folder", text_value(writing->edit_folder));
    SET(value, "edit_encoding", json_string(writing->is_latin1 ? "latin-1" : "utf-8"));
    SET(value, "price", text_value(price));
    SET(value, "results", json_string(sameness_keys[results->sameness]));
    SET(value, "changes_results", json_boolean(!keeps_results(results->sameness)));
    free(price);
    return value;
}

static json_t *unwritten_value(const struct unwritten_list *all) {
    json_t *list = json_array();
    FOR_EACH (each, all->list)
        ADD(list, json_pack("{ss ss so so so}", "kind", each->kind, "reason", each->refusal.key, "text",
                            text_value(each->text), "file", text_value(each->refusal.file), "line",
                            number_or_null(each->refusal.file, (uint64_t)each->refusal.line)));
    return list;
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

/* An estimate has no third decimal. */
static json_t *slowdown_value(double slowdown) {
    return slowdown ? json_real((double)(uint64_t)(100 * slowdown + 0.5) / 100) : json_null();
}

json_t *search_value(const struct trial_runner *runner, const struct search *search) {
    const struct report *report = &search->unchanged->report;
    json_t *fixes = json_array();
    FOR_EACH (attempt, search->attempts) {
        json_t *fix = change_value(attempt->candidate, &attempt->results);
        SET(fix, "fits", json_boolean(attempt->result == RESULT_FITS));
        SET(fix, "result", json_string(result_keys[attempt->result]));
        SET(fix, "outcome", text_value(attempt->outcome));
        SET(fix, "finished", json_boolean(attempt->has_finished));
        SET(fix, "peak_allocated", number(attempt->peak_allocated));
        SET(fix, "spare", number_or_null(attempt->result == RESULT_FITS, attempt->spare));
        SET(fix, "slowdown", slowdown_value(attempt->results.slowdown));
        SET(fix, "trial", number(attempt->trial_number));
        ADD(fixes, fix);
    }
    json_t *root = json_pack("{si sb sb sb sb so}", "schema", 1, "simulated", true, "reproduced", search->is_reproduced,
                             "by_rate", search->is_by_rate, "interrupted", is_interrupted(), "fixes", fixes);
    SET(root, "cause",
        text_value(!search->is_reproduced ? NULL : cause_key(search->is_by_rate ? CAUSE_GROWTH : report->cause)));
    SET(root, "crash", search->crash.facts ? json_incref(search->crash.facts) : json_null());
    json_t *untested = json_array();
    FOR_EACH (candidate, search->untested)
        ADD(untested, change_value(*candidate, &(struct results){.sameness = RESULTS_UNCHECKED}));
    SET(root, "untested", untested);
    SET(root, "unwritten", unwritten_value(&search->unwritten));
    add_likeness(root, &search->likeness);
    SET(root, "learned_workspaces", number(search->learned_workspaces));
    SET(root, "convolutions_modelled", json_boolean(search->has_modelled_convolution));
    SET(root, "skipped_to_step", number_or_null(search->skipped_to, search->skipped_to));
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
    const struct choice *choice = &sizing->choice;
    SET(fit, "recommended", number_or_null(choice->recommended, choice->recommended));
    SET(fit, "largest", number_or_null(choice->largest, choice->largest));
    SET(fit, "estimated_limit", number_or_null(choice->limit, choice->limit));
    SET(fit, "varied", text_value(choice->name));
    SET(fit, "change",
        is_changed(sizing) ? change_value(sizing->candidate, &(struct results){.sameness = RESULTS_UNCHECKED})
                           : json_null());
}
