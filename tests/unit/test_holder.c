/* The words for a holder's links, and the links in the words that formats 1 and 2 stored. */
#include "support.h"

#include "base/text.h"
#include "state/holder.h"

static void expect_links(enum hold how, const char *name, const char *detail, const char *expected) {
    struct holder holder = {.how = how};
    read_flat_holder(&holder, name, detail);
    char *found = NULL;
    FOR_EACH (link, holder.links)
        append_text(&found, "%s%s(%s%s%s)", found ? " " : "", link_keys[link->kind], link->owner,
                    *link->owner ? " " : "", link->name);
    assert_string_equal(found, expected);
    assert_string_equal(holder.name, name);
    assert_string_equal(holder.detail, detail);
    free(found);
    free_holder(&holder);
}

static void flat_names_are_taken_apart_and_worded_as_they_were(void **state) {
    (void)state;
    expect_links(HOLD_REFERENCE, "train(): replay.items[*]['state']", "",
                 "local(train replay) attribute(items) item() key(state)");
    expect_links(HOLD_REFERENCE, "layers[*].weight", "main(): teacher, best",
                 "global(layers) item() attribute(weight) local(main teacher) global(best)");
    expect_links(HOLD_GRAPH, "<lambda>(): a.b...", "", "local(<lambda> a) attribute(b) more()");
    expect_links(HOLD_CYCLE, "Node.state", "Node.children[*] -> Node.parent -> Node",
                 "instance(Node) attribute(state) instance(Node) attribute(children) item() instance(Node) "
                 "attribute(parent) instance(Node)");
    expect_links(HOLD_EXCEPTION, "the exception being handled", "attempt()", "handled() frame(attempt)");
    expect_links(HOLD_EXCEPTION, "sys.last_value", "", "last_error(last_value)");
    expect_links(HOLD_REFERENCE, "the cache of f.<locals>.g", "", "cache(f.<locals>.g)");
    expect_links(HOLD_REFERENCE, "the cache of a function", "", "cache()");
    expect_links(HOLD_REFERENCE, "a temporary list", "", "temporary(list)");
    expect_links(HOLD_REFERENCE, "the forward pass in progress", "", "forward_pass()");
    expect_links(HOLD_REFERENCE, "smaller variables", "", "smaller()");
    expect_links(HOLD_REFERENCE, "vars(torch)[*]", "", "global(vars(torch)) item()");
}

static void a_name_of_no_known_form_stays_whole(void **state) {
    (void)state;
    expect_links(HOLD_REFERENCE, "", "", "unknown()");
    expect_links(HOLD_REFERENCE, "a[0].b", "", "unknown(a[0].b)");
    expect_links(HOLD_REFERENCE, "a['", "[*]", "unknown(a[') unknown([*])");
}

static void expect_words(struct link root, const char *variable, bool is_output) {
    struct holder holder = {0};
    PUSH(holder.links, root);
    PUSH(holder.links, (struct link){STEP_ITEM, "", "dict", "", false});
    finish_holder(&holder);
    assert_string_equal(holder.variable, variable);
    assert_true(starts_with(holder.name, variable));
    assert_string_equal(holder.name + strlen(variable), "[*]");
    assert_int_equal(is_notebook_output(holder.chain), is_output);
    free_holder(&holder);
}

static void a_root_is_worded_by_its_kind(void **state) {
    (void)state;
    expect_words((struct link){ROOT_GLOBAL, "bank", "data.store", "", false}, "data.store.bank", false);
    expect_words((struct link){ROOT_GLOBAL, "Out", "", "", false}, "Out", true);
    expect_words((struct link){ROOT_LOCAL, "Out", "f", "", false}, "f(): Out", false);
    expect_words((struct link){ROOT_LOCAL, "", "", "", false}, "locals()", false);
    expect_words((struct link){ROOT_GLOBAL, "", "", "", false}, "globals()", false);
    expect_words((struct link){ROOT_GLOBAL, "", "torch", "", false}, "vars(torch)", false);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(flat_names_are_taken_apart_and_worded_as_they_were),
                                       cmocka_unit_test(a_name_of_no_known_form_stays_whole),
                                       cmocka_unit_test(a_root_is_worded_by_its_kind)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
