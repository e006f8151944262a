/* The words for what a comparison of results has found. */
#include "support.h"

#include "fix/findings.h"

static void check(const char *conclusion, enum sameness sameness, const char *text) {
    json_t *value = json_loads(conclusion, 0, NULL);
    struct results results = word_conclusion(value);
    assert_int_equal(results.sameness, sameness);
    assert_string_equal(results.text, text);
    free(results.text);
    json_decref(value);
}

static void differences_are_told_in_the_users_terms(void **state) {
    (void)state;
    check("{\"findings\": [{\"kind\": \"statistics\", \"before\": 1, \"after\": 2}]}", RESULTS_DIFFER,
          "Results differ: batch norm's running statistics are updated twice as often.");
    check("{\"findings\": [{\"kind\": \"samples\", \"before\": 80, \"after\": 40}, {\"kind\": \"data\"},"
          "{\"kind\": \"random\", \"where\": \"a@$*.py:3\"}]}",
          RESULTS_DIFFER,
          "Results differ: half as many samples are made or evaluated, 40 in place of 80; other random numbers are "
          "drawn at a@$*.py:3, as with another seed.");
    check("{\"findings\": [{\"kind\": \"processes\"}, {\"kind\": \"random\"}]}", RESULTS_DIFFER,
          "Results differ: other random numbers are drawn, as with another seed. The rest could not be compared: other "
          "processes use the card.");
}

static void only_a_conclusion_with_no_findings_keeps_results(void **state) {
    (void)state;
    check("{\"findings\": [], \"steps\": 8, \"is_regrouped\": true}", RESULTS_EQUIVALENT,
          "Checked over its first 8 steps: the same samples, steps, learning rates and trained weights. Only rounding "
          "differs.");
    check("{\"findings\": [{\"kind\": \"new\", \"name\": \"why\"}]}", RESULTS_UNCHECKED,
          "Results could not be compared: vramtrace could not follow the job (why).");
    check("{\"find", RESULTS_UNCHECKED, "Results were not compared: their record is unreadable.");
}

static bool is_of_any_split(const char *first, const char *second) {
    json_t *value = json_pack("{s[{ss}{ss}]}", "findings", "kind", first, "kind", second);
    struct results results = word_conclusion(value);
    free(results.text);
    json_decref(value);
    return results.is_of_any_split;
}

static void another_way_to_split_may_mend_a_scale_but_not_batch_norm(void **state) {
    (void)state;
    assert_true(is_of_any_split("batch_norm", "random"));
    assert_false(is_of_any_split("batch_norm", "scale"));
    assert_false(is_of_any_split("data", "data"));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(differences_are_told_in_the_users_terms),
                                       cmocka_unit_test(another_way_to_split_may_mend_a_scale_but_not_batch_norm),
                                       cmocka_unit_test(only_a_conclusion_with_no_findings_keeps_results)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
