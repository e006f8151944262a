/* What `diagnose` plans for stored traces, given what trials would have found. */
#include "support.h"

#include "diagnose/dials.h"
#include "diagnose/tied_batch.h"

static struct report report;

static void open_sample(const char *folder, const char *name) {
    static struct run_options options;
    char *command = format_text("gzip -dc tests/samples/%s.vramtrace.gz >%s/1.vramtrace", name, folder);
    assert_int_equal(system(command), 0); // NOLINT(cert-env33-c)
    free(command);
    options.path = folder;
    assert_null(make_report(&report, &options));
}

#define SETTINGS_OF(array) .settings = {{array, COUNT_OF(array), COUNT_OF(array)}}
#define NAMED(name, value, ...) \
    { name, name, name, "", value, .origin = FROM_CODE, __VA_ARGS__ }

/* The kinds in the order of trial, with the name and value of each setting that is turned. Fallbacks are left out. */
static void assert_planned(struct trial_facts facts, const char *expected) {
    struct plan plan = plan_changes(&report, facts);
    char *text = format_text("%s", "");
    for (unsigned rank = 0; rank < 256; rank++) {
        FOR_EACH (change, plan.changes) {
            if (change->rank != rank || change->is_fallback) continue;
            append_text(&text, "%s%s", *text ? " " : "", change->kind);
            FOR_EACH (action, change->actions) {
                json_t *value = action_value(report.run.subject, action);
                assert_non_null(json_object_get(value, "do"));
                json_decref(value);
                if (action->setting) append_text(&text, ":%s", action->setting);
                if (action->number) append_text(&text, "=%" PRIu64, action->number);
            }
        }
    }
    assert_string_equal(text, expected);
    free(text);
    free_plan(&plan);
}

static void what_changes_results_comes_last(void **folder) {
    open_sample(*folder, "format-1/working_set_batch");
    assert_planned((struct trial_facts){0}, "checkpoint smaller_batch precision offload");
    assert_planned((struct trial_facts){.loader.batch_size = 8}, "smaller_batch checkpoint precision offload");
    assert_planned((struct trial_facts){.applied = TEXTS("checkpoint", "smaller_batch")}, "precision offload");
    assert_planned((struct trial_facts){.wanted = "offload"}, "offload");
    free_report(&report);
}

static void a_batch_of_one_is_not_split(void **folder) {
    open_sample(*folder, "format-1/working_set_batch");
    struct job_setting settings[] = {NAMED("batch_size", 8)};
    assert_planned((struct trial_facts){.loader.batch_size = 1, SETTINGS_OF(settings)}, "checkpoint precision offload");
    settings->value = 1;
    assert_planned((struct trial_facts){SETTINGS_OF(settings)}, "checkpoint precision offload");
    free_report(&report);
}

static void the_jobs_own_accumulation_is_raised_with_the_batch_lowered(void **folder) {
    open_sample(*folder, "format-1/working_set_batch");
    struct job_setting settings[] = {NAMED("eval_batch_size", 64), NAMED("grad_accum", 5), NAMED("batch_size", 9)};
    assert_planned((struct trial_facts){SETTINGS_OF(settings)},
                   "smaller_batch:batch_size=3:grad_accum=15 smaller_batch:batch_size checkpoint precision offload");
    free_report(&report);
}

#define IN_FILE(name, value, ...) \
    { name, name, name, "", value, .choices = "", .origin = FROM_SETTINGS, __VA_ARGS__ }

static void a_job_with_a_whole_batch_accumulates_by_itself(void **folder) {
    open_sample(*folder, "format-1/working_set_batch");
    struct job_setting settings[] = {IN_FILE("global_batch_size", 32), IN_FILE("micro_batch_size", 8)};
    struct trial_facts facts = {.loader.batch_size = 8, .wanted = "smaller_batch", SETTINGS_OF(settings)};
    assert_planned(facts, "smaller_batch:micro_batch_size=4 smaller_batch:micro_batch_size");
    settings->value = 0, settings->word = "-1";
    assert_planned(facts, "smaller_batch:micro_batch_size=4:global_batch_size=8 smaller_batch:micro_batch_size");
    free_report(&report);
}

#define OPEN_FLAG(name, text) \
    { name, name, name, "", .word = text, .choices = "", .origin = FROM_FLAG }

static void an_open_option_goes_before_the_default_that_it_overrides(void **folder) {
    open_sample(*folder, "format-1/working_set_batch");
    struct job_setting settings[] = {OPEN_FLAG("train_batch_size", "None"), OPEN_FLAG("accumulation_steps", "None"),
                                     NAMED("batch_size", 8), NAMED("accum_steps", 3)};
    struct trial_facts facts = {.loader.batch_size = 8, .wanted = "smaller_batch", SETTINGS_OF(settings)};
    assert_planned(facts, "smaller_batch:train_batch_size=4:accumulation_steps=6 smaller_batch:train_batch_size");
    struct job_setting parted[] = {IN_FILE("batch_size", 8), OPEN_FLAG("microbatch", "-1")};
    facts = (struct trial_facts){.loader.batch_size = 8, .wanted = "smaller_batch", SETTINGS_OF(parted)};
    assert_planned(facts, "smaller_batch:microbatch=4 smaller_batch:batch_size");
    free_report(&report);
}

static void a_budget_of_tokens_is_a_batch(void **folder) {
    open_sample(*folder, "format-1/working_set_batch");
    struct job_setting settings[] = {IN_FILE("max_tokens", 4000), IN_FILE("update_freq", 2)};
    struct trial_facts facts = {.wanted = "smaller_batch", SETTINGS_OF(settings)};
    assert_planned(facts, "smaller_batch:max_tokens=2000:update_freq=4 smaller_batch:max_tokens");
    free_report(&report);
}

static void a_batch_in_a_file_is_lowered_before_the_loop_is_patched(void **folder) {
    open_sample(*folder, "format-1/working_set_batch");
    struct job_setting settings[] = {IN_FILE("batch", 16)};
    struct trial_facts facts = {.loader.batch_size = 16, .wanted = "smaller_batch", SETTINGS_OF(settings)};
    assert_planned(facts, "smaller_batch:batch=12 smaller_batch:batch");
    settings->origin = FROM_FLAG;
    assert_planned(facts, "smaller_batch:batch");
    free_report(&report);
}

/* Of the first setting, as 8 is split in two or else resized to 6. */
static void assert_tied(struct trial_facts facts, bool splits, const char *expected) {
    static const struct batch_keys keys = {"whole", "part", "passes"};
    struct plan plan = {&report, .facts = facts};
    PUSH(plan.changes, (struct change){0});
    struct tied_batch tied = find_tied_batch(&plan, &keys);
    struct dial dial = dial_of(facts.settings.list.items, true);
    if (splits)
        split_tied_batch(&plan, plan.changes.items, &tied, &dial, 2);
    else
        resize_tied_batch(&plan, plan.changes.items, &tied, &dial, 6);
    char *text = NULL;
    FOR_EACH (action, plan.changes.items->actions)
        if (action->setting)
            append_text(&text, " %s=%" PRIu64, action->setting, action->number);
        else
            append_text(&text, " +%s=%s", action->name, action->value);
    assert_string_equal(text + 1, expected);
    free(text);
    free_plan(&plan);
}

static void a_product_of_keys_stays_true(void **folder) {
    open_sample(*folder, "format-1/working_set_batch");
    struct job_setting all[] = {NAMED("batch", 8), IN_FILE("whole", 32), IN_FILE("part", 8), IN_FILE("passes", 4)};
    struct job_setting sizes[] = {IN_FILE("part", 8), IN_FILE("whole", 32)}, whole[] = {IN_FILE("whole", 8)};
    assert_tied((struct trial_facts){SETTINGS_OF(all)}, true, "batch=4 passes=8 part=4");
    assert_tied((struct trial_facts){SETTINGS_OF(all)}, false, "batch=6 part=6 whole=24");
    assert_tied((struct trial_facts){SETTINGS_OF(sizes)}, true, "part=4");
    assert_tied((struct trial_facts){SETTINGS_OF(whole)}, true, "+passes=2");
    free_report(&report);
}

static void a_round_value_is_followed_by_a_divisor(void **unused) {
    (void)unused;
    const struct lower_value expected[] = {{8, 0}, {6, 0}, {4, 1}, {2, 2}, {0, 0}};
    struct lower_values values = lower_values_for(12, 1.4);
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        assert_int_equal(values.list[i].value, expected[i].value);
        assert_int_equal(values.list[i].dose, expected[i].dose);
    }
    assert_int_equal(lower_values_for(2, 100).list->value, 1);
    assert_int_equal(lower_values_for(1, 2).list->value, 0);
}

static void the_jobs_own_switch_turns_checkpointing_on(void **folder) {
    open_sample(*folder, "format-1/working_set_batch");
    struct job_setting settings[] = {IN_FILE("resume_from_checkpoint", 0, .word = "False"),
                                     IN_FILE("mode", 0, .word = "none"), IN_FILE("with_cp", 0, .word = "False")};
    struct trial_facts facts = {.wanted = "checkpoint", SETTINGS_OF(settings)};
    assert_planned(facts, "checkpoint:with_cp");
    settings[1].context = "activation_checkpoint";
    assert_planned(facts, "checkpoint:mode");
    settings[1].word = "full", settings[2].word = "True";
    assert_planned(facts, "checkpoint");
    free_report(&report);
}

static void the_jobs_own_switches_fuse_the_loss_and_make_adapters(void **folder) {
    open_sample(*folder, "h100/sft_logits");
    struct job_setting settings[] = {IN_FILE("lora_bias", 0, .word = "False"), IN_FILE("use_lora", 0, .word = "False"),
                                     IN_FILE("fused_cross_entropy", 0, .word = "False")};
    struct trial_facts facts = {.with_room = &report.run, .capacity = 16 * GIB, SETTINGS_OF(settings)};
    report.run.device->peak.by_category[CATEGORY_OPTIMIZER] = 4 * GIB; /* it peaked before its first step */
    facts.wanted = "lora";
    assert_planned(facts, "lora:use_lora");
    facts.wanted = "fused_loss";
    assert_planned(facts, "fused_loss:fused_cross_entropy");
    free_report(&report);
}

static bool is_proposed(const char *key) {
    struct plan plan = plan_changes(&report, (struct trial_facts){0});
    bool is_found = false;
    FOR_EACH (remedy, plan.remedies) is_found |= strcmp(remedy->kind->key, key) == 0;
    free_plan(&plan);
    return is_found;
}

static void remedies_suit_the_part_of_the_step_that_failed(void **folder) {
    open_sample(*folder, "format-1/working_set_model");
    assert_true(is_proposed("lighter_optimizer") && !is_proposed("shorter_input"));
    free_report(&report);
    open_sample(*folder, "format-1/working_set_batch");
    assert_true(!is_proposed("lighter_optimizer") && is_proposed("shorter_input"));
    free_report(&report);
}

static void assert_batch_dial(struct trial_facts facts, const char *expected) {
    struct dials dials = find_batch_dials(&(struct plan){&report, .facts = facts});
    assert_string_equal(dials.likeliest[0].name, expected);
}

static void the_loader_tells_which_setting_is_the_batch(void **folder) {
    open_sample(*folder, "format-1/working_set_batch");
    struct job_setting settings[] = {NAMED("batch_size", 6), NAMED("num_workers", 4, .is_loaders = true),
                                     NAMED("micro_batch", 4), NAMED("rows", 4)};
    struct trial_facts facts = {SETTINGS_OF(settings)};
    assert_batch_dial(facts, "batch_size");
    facts.loader.batch_size = 4;
    assert_batch_dial(facts, "micro_batch");
    settings[3].is_loaders = true;
    assert_batch_dial(facts, "rows");
    free_report(&report);
}

static void a_trainers_default_batch_is_set_in_its_own_terms(void **folder) {
    open_sample(*folder, "h100/sft_logits");
    assert_batch_dial((struct trial_facts){0}, "per_device_train_batch_size");
    free_report(&report);
}

static void a_fault_is_mended_before_room_is_made(void **folder) {
    open_sample(*folder, "format-1/large_request");
    struct plan plan = plan_changes(&report, (struct trial_facts){0});
    assert_string_equal(plan.changes.items->kind, "broadcast");
    FOR_EACH (change, plan.changes)
        if (change != plan.changes.items) assert_true(change->rank > plan.changes.items->rank);
    assert_true(plan.changes.count > 1);
    free_plan(&plan);
    free_report(&report);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_IN_FOLDER(what_changes_results_comes_last),
        TEST_IN_FOLDER(a_batch_of_one_is_not_split),
        TEST_IN_FOLDER(the_jobs_own_accumulation_is_raised_with_the_batch_lowered),
        TEST_IN_FOLDER(a_job_with_a_whole_batch_accumulates_by_itself),
        TEST_IN_FOLDER(a_batch_in_a_file_is_lowered_before_the_loop_is_patched),
        TEST_IN_FOLDER(a_product_of_keys_stays_true),
        TEST_IN_FOLDER(an_open_option_goes_before_the_default_that_it_overrides),
        TEST_IN_FOLDER(a_budget_of_tokens_is_a_batch),
        cmocka_unit_test(a_round_value_is_followed_by_a_divisor),
        TEST_IN_FOLDER(the_jobs_own_switch_turns_checkpointing_on),
        TEST_IN_FOLDER(the_jobs_own_switches_fuse_the_loss_and_make_adapters),
        TEST_IN_FOLDER(remedies_suit_the_part_of_the_step_that_failed),
        TEST_IN_FOLDER(the_loader_tells_which_setting_is_the_batch),
        TEST_IN_FOLDER(a_trainers_default_batch_is_set_in_its_own_terms),
        TEST_IN_FOLDER(a_fault_is_mended_before_room_is_made),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
