/* Lifetimes of driver memory, and the ledger made from them. */
#include "support.h"

#include "base/size.h"
#include "state/ledger.h"

enum { OWN_PID = 10, CONTEXT = 5 };

static struct catalog catalog;
static struct driver_memory memory;

static int set_up(void **state) {
    (void)state;
    catalog = (struct catalog){0};
    catalog_init(&catalog);
    memory = (struct driver_memory){.catalog = &catalog};
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    driver_memory_free(&memory);
    catalog_free(&catalog);
    return 0;
}

#define APPLY_IN(thread, kind, ...) driver_memory_apply(&memory, &(struct record){.type = kind, __VA_ARGS__}, thread)
#define APPLY(kind, ...) APPLY_IN(1, kind, __VA_ARGS__)
#define ALLOC(...) APPLY(RECORD_ALLOC, .alloc = {.context = CONTEXT, __VA_ARGS__})
#define EXPECT_HELD(bytes) assert_int_equal(memory.devices[0].held[ACCOUNT_OUTSIDE], bytes)

static void physical_memory_lasts_while_mapped_or_retained(void **state) {
    (void)state;
    ALLOC(.space = KEY_HANDLE, .key = 1, .size = 20, .kind = MEMORY_PHYSICAL);
    APPLY(RECORD_MAP, .map = {1000, 20, 1});
    APPLY(RECORD_FREE, .free = {KEY_HANDLE, 1});
    APPLY(RECORD_FREE, .free = {KEY_ADDRESS, 1});
    EXPECT_HELD(20);
    APPLY(RECORD_RETAIN, .retain = {1});
    APPLY(RECORD_UNMAP, .unmap = {1000, 20});
    EXPECT_HELD(20);
    APPLY(RECORD_FREE, .free = {KEY_HANDLE, 1});
    EXPECT_HELD(0);
}

static void an_undo_restores_its_own_threads_last_removal(void **state) {
    (void)state;
    for (uint64_t size = 1; size <= 4; size *= 2) ALLOC(.key = size, .size = size);
    APPLY_IN(1, RECORD_FREE, .free = {KEY_ADDRESS, 1});
    APPLY_IN(1, RECORD_FREE, .free = {KEY_ADDRESS, 2});
    APPLY_IN(2, RECORD_FREE, .free = {KEY_ADDRESS, 4});
    APPLY_IN(1, RECORD_UNDO, .fields = {1});
    EXPECT_HELD(2);
    APPLY_IN(2, RECORD_FREE, .free = {KEY_ADDRESS, 4});
    APPLY_IN(2, RECORD_UNDO, .fields = {1});
    EXPECT_HELD(2);
}

static void a_reused_address_stands_for_a_missed_free(void **state) {
    (void)state;
    ALLOC(.key = 1, .size = 10);
    ALLOC(.key = 1, .size = 30);
    EXPECT_HELD(30);
}

static void pools_and_handles_outlive_their_context(void **state) {
    (void)state;
    ALLOC(.key = 1, .size = 1);
    ALLOC(.key = 2, .size = 2, .kind = MEMORY_POOLED, .pool = 9);
    ALLOC(.space = KEY_HANDLE, .key = 1, .size = 4, .kind = MEMORY_PHYSICAL);
    APPLY(RECORD_ALLOC, .alloc = {.key = 3, .size = 8, .context = CONTEXT + 1});
    APPLY(RECORD_POOL, .pool = {9, 0, 32});
    APPLY(RECORD_CONTEXT_END, .context_end = {CONTEXT});
    EXPECT_HELD(14);
    assert_int_equal(memory.devices[0].pool_idle, 30);
    APPLY(RECORD_FREE, .free = {KEY_ADDRESS, 2});
    assert_int_equal(memory.devices[0].pool_idle, 32);
}

/* We hold a segment of 1000 MiB with 600 in blocks, and a context of 300, on a card of 8000. */
static void expect_ledger(uint64_t free_mib, const struct card_process_record *listed, size_t count, uint64_t context,
                          uint64_t others, uint64_t unattributed) {
    ALLOC(.key = 1, .size = 1000 * MIB, .flags = MEMORY_BY_TORCH);
    struct card_sample sample = {.total = 8000 * MIB,
                                 .free = free_mib * MIB,
                                 .own_pid = OWN_PID,
                                 .has_context = true,
                                 .context_cost = 300 * MIB,
                                 .listed = listed,
                                 .listed_count = count};
    struct card_view view = {0};
    uint64_t ledger[LEDGER_ROWS], expected[] = {600, 400, 0, context, others, unattributed, free_mib};
    view_card(&view, &sample, &memory.devices[0], &catalog);
    fill_ledger(ledger, sample.total, 600 * MIB, &memory.devices[0], &view);
    free(view.neighbours.items);
    for (int row = 0; row < LEDGER_ROWS; row++) assert_int_equal(ledger[row], expected[row] * MIB);
}

static void neighbours_are_told_from_context_growth(void **state) {
    (void)state;
    const struct card_process_record plain[] = {{OWN_PID, 1400 * MIB, 0, 0},
                                                {11, 2000 * MIB, 0, 0},
                                                {11, 2000 * MIB, 0, 0}},
                                     host_pids[] = {{91, 2000 * MIB, 0, 0}, {90, 1400 * MIB, 0, 0}},
                                     no_sizes[] = {{OWN_PID, 0, 0, 0}, {11, 0, 0, 0}};
    expect_ledger(4600, plain, 3, 400, 2000, 0);
    expect_ledger(4590, plain, 3, 400, 2000, 10);
    expect_ledger(4600, host_pids, 2, 400, 2000, 0);
    expect_ledger(4600, plain, 1, 400, 0, 2000);
    expect_ledger(4700, no_sizes, 2, 300, 2000, 0);
    expect_ledger(6600, NULL, 0, 400, 0, 0);
    expect_ledger(4700, NULL, 0, 300, 0, 2000);
    expect_ledger(4700, no_sizes, 1, 300, 0, 2000);
    expect_ledger(4700, no_sizes + 1, 1, 300, 0, 2000); /* which must be us, under the host's pid */
}

static void a_neighbour_that_grew_during_the_look_leaves_us_our_context(void **state) {
    (void)state;
    const struct card_process_record listed[] = {{OWN_PID, 1400 * MIB, 0, 0}, {11, 2500 * MIB, 0, 0}};
    expect_ledger(4600, listed, 2, 400, 2000, 0);
}

static void rows_that_pass_the_card_are_cut_to_it(void **state) {
    (void)state;
    uint64_t ledger[LEDGER_ROWS] = {60, 30, UINT64_MAX, 5, 5, 5, 5}, expected[LEDGER_ROWS] = {60, 30, 10};
    balance_ledger(ledger, 100);
    assert_memory_equal(ledger, expected, sizeof ledger);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(physical_memory_lasts_while_mapped_or_retained),
        TEST(an_undo_restores_its_own_threads_last_removal),
        TEST(a_reused_address_stands_for_a_missed_free),
        TEST(pools_and_handles_outlive_their_context),
        TEST(neighbours_are_told_from_context_growth),
        TEST(a_neighbour_that_grew_during_the_look_leaves_us_our_context),
        TEST(rows_that_pass_the_card_are_cut_to_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
