/* From two runs' estimated times to a slowdown, its words, and the order of changes. */
#include "support.h"

#include "diagnose/remedy.h"
#include "fix/slowdown.h"

static void check(const char *before, const char *after, bool is_same_work, double expected) {
    json_t *old = json_loads(before, 0, NULL), *new = json_loads(after, 0, NULL);
    assert_float_equal(slowdown_between(old, new, is_same_work), expected, 1e-6);
    json_decref(old);
    json_decref(new);
}

static void steps_are_compared_for_the_same_input(void **state) {
    (void)state;
    const char *before = "{\"steps\": [[9, 8], [1, 8], [1, 8], [1, 8]]}";
    check(before, "{\"steps\": [[1, 8], [1.2, 8], [5, 8], [1.2, 8]]}", true, 1.2);
    check(before, "{\"steps\": [[1, 4], [0.55, 4]]}", false, 1.1);
    check(before, "{\"steps\": []}", true, 0);
    check(before, "unreadable", true, 0);
}

static void without_modules_only_the_same_work_compares(void **state) {
    (void)state;
    check("{\"steps\": [[2, 0]]}", "{\"steps\": [[3, 0]]}", true, 1.5);
    check("{\"steps\": [[2, 0]]}", "{\"steps\": [[1, 0]]}", false, 0);
}

static void without_steps_the_runs_must_get_equally_far(void **state) {
    (void)state;
    check("{\"rest\": [2, 100]}", "{\"rest\": [3, 100]}", true, 1.5);
    check("{\"rest\": [2, 100]}", "{\"rest\": [3, 10]}", true, 0);
    check("{\"rest\": [2, 100], \"has_ended\": true}", "{\"rest\": [2, 50], \"has_ended\": true}", false, 2);
}

static void the_words_are_round(void **state) {
    (void)state;
    static const struct {
        double slowdown;
        const char *words;
    } cases[] = {{1.004, "about as fast"},  {1.031, "about 3% slower"},          {1.19, "about 20% slower"},
                 {0.8, "about 25% faster"}, {2.34, "about 2.3 times as slowly"}, {7.1, "about 7 times as slowly"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char *words = describe_slowdown(cases[i].slowdown);
        assert_string_equal(words, cases[i].words);
        free(words);
    }
}

static void a_switch_goes_before_a_patch_unless_it_is_far_slower(void **state) {
    (void)state;
    assert_true(burden_of(0.05, true) < burden_of(0.2, true));
    assert_true(burden_of(0.3, false) < burden_of(0.02, true));
    assert_true(burden_of(0.02, true) < burden_of(1, false));
    assert_int_equal(burden_of(-0.5, false), burden_of(0, false));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steps_are_compared_for_the_same_input),
        cmocka_unit_test(without_modules_only_the_same_work_compares),
        cmocka_unit_test(without_steps_the_runs_must_get_equally_far),
        cmocka_unit_test(the_words_are_round),
        cmocka_unit_test(a_switch_goes_before_a_patch_unless_it_is_far_slower),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
