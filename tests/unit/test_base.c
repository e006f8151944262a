/* Sizes, escaping, searching and varints. */
#include "support.h"

#include "base/memory.h"
#include "base/range_map.h"
#include "base/read_ahead.h"
#include "base/search.h"
#include "base/size.h"
#include "base/text.h"
#include "trace/varint.h"

#include <locale.h>
#include <stdlib.h>

static void sizes_in_usual_spellings_are_read(void **state) {
    (void)state;
    static const struct {
        const char *text;
        uint64_t bytes;
    } cases[] = {{"0", 0},          {"512", 512},         {"512B", 512},        {"24G", 24 * GIB},
                 {"24g", 24 * GIB}, {"24GB", 24 * GIB},   {"24 GiB", 24 * GIB}, {"1.5G", 1536 * MIB},
                 {".5k", 512},      {" 2 mib ", 2 * MIB}, {"1T", 1024 * GIB},   {"0.1K", 102}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t bytes = 1;
        assert_true(parse_size(cases[i].text, &bytes));
        assert_int_equal(bytes, cases[i].bytes);
    }
}

static void other_text_is_no_size(void **state) {
    (void)state;
    static const char *const cases[] = {"",    ".",   "G",    "-1G",    "nan", "0x12",
                                        "1e9", "1GG", "1,5G", "1.2.3G", "8E",  "99999999999999999999"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t bytes = 7;
        assert_false(parse_size(cases[i], &bytes));
        assert_int_equal(bytes, 7);
    }
}

static void sizes_are_shown_with_three_digits(void **state) {
    (void)state;
    assert_string_equal(SIZE(0), "0 B");
    assert_string_equal(SIZE(1023), "1023 B");
    assert_string_equal(SIZE(KIB), "1.00 KiB");
    assert_string_equal(SIZE(10 * MIB - 1), "10.0 MiB");
    assert_string_equal(SIZE(100 * MIB - 1), "100 MiB");
    assert_string_equal(SIZE(GIB - 1), "1.00 GiB");
    assert_string_equal(SIZE(UINT64_MAX), "16.0 EiB");
}

static void expect_text(char *actual, const char *expected) {
    assert_string_equal(actual, expected);
    free(actual);
}

static void text_cannot_drive_the_terminal(void **state) {
    (void)state;
    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    expect_text(printable("模型 é.py"), "模型 é.py");
    expect_text(printable("\033[2J\n\x7f"), "\\x1b[2J\\x0a\\x7f");
    expect_text(printable("\xc2\x9b"), "\\u009b");
    expect_text(printable((char[]){'\xe2', '\x80', '\xae', 0}), "\\u202e");
    expect_text(printable("\xff\xe6\xa8"), "\\xff\\xe6\\xa8");
    assert_non_null(setlocale(LC_CTYPE, "C"));
    expect_text(printable("é🙂"), "\\u00e9\\U0001f642");
}

static void broken_utf8_is_replaced(void **state) {
    (void)state;
    expect_text(valid_utf8("é🙂\n"), "é🙂\n");
    expect_text(valid_utf8("a\xff"), "a\uFFFD");
    expect_text(valid_utf8("\xc0\x80"), "\uFFFD\uFFFD");
    expect_text(valid_utf8("\xed\xa0\x80"), "\uFFFD\uFFFD\uFFFD");
    expect_text(valid_utf8("\xf4\x90\x80\x80"), "\uFFFD\uFFFD\uFFFD\uFFFD");
}

static void words_are_quoted_for_the_shell(void **state) {
    (void)state;
    expect_text(shell_quoted("out/run-1"), "out/run-1");
    expect_text(shell_quoted(""), "''");
    expect_text(shell_quoted("it's $x"), "'it'\\''s $x'");
    expect_text(shell_quoted("'''"), "''\\'''\\'''\\'''");
}

static void addresses_are_found_in_a_sorted_array(void **state) {
    (void)state;
    ARRAY(struct entry { uint64_t other, address; }) entries = {0};
    assert_int_equal(COUNT_BELOW(entries, 5), 0);
    static const uint64_t addresses[] = {0, 5, 5, 9, UINT64_MAX};
    for (size_t i = 0; i < COUNT_OF(addresses); i++) PUSH(entries, (struct entry){.address = addresses[i]});
    static const struct {
        uint64_t address, below, up_to;
    } cases[] = {{0, 0, 1}, {4, 1, 1}, {5, 1, 3}, {9, 3, 4}, {10, 4, 4}, {UINT64_MAX, 4, 5}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(COUNT_BELOW(entries, cases[i].address), cases[i].below);
        assert_int_equal(COUNT_UP_TO(entries, cases[i].address), cases[i].up_to);
    }
    free(entries.items);
}

static void ranges_agree_with_a_plain_array(void **state) {
    (void)state;
    enum { PLACES = 200 };
    struct range {
        uint64_t address, size;
    } * held[PLACES] = {0};
    struct range_map map = {0};
    for (uint64_t round = 0, random = 1; round < 20000; round++) {
        random = random * 6364136223846793005 + 1442695040888963407;
        uint64_t place = (random >> 33) % PLACES, size = (random >> 50) % 10 + 1,
                 address = (random >> 20) % (10 * PLACES);
        if (held[place]) remove_range(&map, held[place]);
        held[place] = held[place] ? NULL : INSERT_RANGE(&map, (struct range){10 * place, size});
        struct range *from = NULL, *up_to = NULL, *fitting = NULL, *walked = first_range_from(&map, 0);
        for (size_t i = 0; i < PLACES; i++) {
            if (!held[i]) continue;
            if (!from && held[i]->address >= address) from = held[i];
            if (held[i]->address <= address) up_to = held[i];
            if (!fitting && held[i]->size > size) fitting = held[i];
            assert_ptr_equal(walked, held[i]);
            walked = next_range(walked);
        }
        assert_null(walked);
        assert_ptr_equal(first_range_from(&map, address), from);
        assert_ptr_equal(last_range_up_to(&map, address), up_to);
        assert_ptr_equal(first_range_of_at_least(&map, size + 1), fitting);
        assert_ptr_equal(range_holding(&map, address), up_to && address < up_to->address + up_to->size ? up_to : NULL);
    }
    clear_ranges(&map);
}

static void varints_round_trip_and_notice_a_cut(void **state) {
    (void)state;
    for (int bits = 0; bits <= 64; bits++) {
        uint64_t value = bits ? UINT64_MAX >> (64 - bits) : 0, read = 1;
        uint8_t bytes[VARINT_MAX_BYTES], *end = varint_put(bytes, value);
        assert_int_equal(end - bytes, bits ? (bits + 6) / 7 : 1);
        assert_null(varint_get(bytes, end - 1, &read));
        assert_ptr_equal(varint_get(bytes, end, &read), end);
        assert_int_equal(read, value);
    }
    uint8_t endless[VARINT_MAX_BYTES + 1] = {0};
    memset(endless, 0x80, VARINT_MAX_BYTES);
    assert_null(varint_get(endless, endless + sizeof endless, &(uint64_t){0}));
}

static bool count_to_ten(void *count, void *item) { return (*(int *)item = ++*(int *)count) < 10; }

static void items_made_ahead_come_in_order(void **state) {
    (void)state;
    for (int wanted = 0; wanted < 14; wanted++) {
        int count = 0;
        struct read_ahead *ahead = begin_read_ahead(count_to_ten, &count, sizeof count);
        for (int i = 1; i <= wanted; i++) assert_int_equal(*(int *)next_item(ahead), MINIMUM(i, 10));
        end_read_ahead(ahead);
        assert_in_range(count, MINIMUM(wanted, 10), MINIMUM(wanted + 4, 10));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(items_made_ahead_come_in_order),  cmocka_unit_test(sizes_in_usual_spellings_are_read),
        cmocka_unit_test(other_text_is_no_size),           cmocka_unit_test(sizes_are_shown_with_three_digits),
        cmocka_unit_test(text_cannot_drive_the_terminal),  cmocka_unit_test(broken_utf8_is_replaced),
        cmocka_unit_test(words_are_quoted_for_the_shell),  cmocka_unit_test(addresses_are_found_in_a_sorted_array),
        cmocka_unit_test(ranges_agree_with_a_plain_array), cmocka_unit_test(varints_round_trip_and_notice_a_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
