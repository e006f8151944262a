#include "model/gallery.h"
#include "support.h"

enum { STACKS = 300, SLOTS = 600, SLOTS_PER_SEGMENT = 6, SLOT_SIZE = 1 << 20, FIRST_ADDRESS = 1 << 30 };

/* Returns the peak. */
static uint64_t write_churn(const char *folder, int events) {
    struct trace_writer writer;
    begin_trace(&writer, folder, 7, WRITE_PLAIN);
    trace_write_string(&writer, "job.py", 6);
    WRITE(&writer, RECORD_DEVICE, device, .total = UINT64_C(1) << 34);
    for (uint64_t i = 1; i <= STACKS; i++) {
        WRITE(&writer, RECORD_PYTHON_FRAME, python_frame, .file = 1, .line = i);
        WRITE(&writer, RECORD_STACK, stack, .python = i);
    }
    for (uint64_t slot = 0; slot < SLOTS; slot += SLOTS_PER_SEGMENT)
        WRITE(&writer, RECORD_ALLOC, alloc, .key = FIRST_ADDRESS + slot * SLOT_SIZE,
              .size = (uint64_t)SLOTS_PER_SEGMENT * SLOT_SIZE, .flags = MEMORY_BY_TORCH);
    uint64_t sizes[SLOTS] = {0}, live = 0, peak = 0, seed = 0;
    for (int event = 0; event < events; event++) {
        uint64_t slot = next_random(&seed) % SLOTS, address = FIRST_ADDRESS + slot * SLOT_SIZE;
        uint64_t freed = sizes[slot];
        live -= freed;
        sizes[slot] = sizes[slot] ? 0 : (1 + next_random(&seed) % 2048) * 512;
        live += sizes[slot];
        RAISE(peak, live);
        if (sizes[slot])
            WRITE(&writer, RECORD_BLOCK, block, .address = address, .size = sizes[slot], .stack = 1 + slot % STACKS);
        else
            WRITE(&writer, RECORD_BLOCK_FREE, block_free, .address = address, .size = freed);
    }
    trace_writer_close(&writer);
    return peak;
}

static uint64_t sum_at(const struct track *track, int field, size_t still) {
    uint64_t sum = 0;
    FOR_EACH (row, track->ended.list) sum += row->first <= still && still < row->end ? row->fields[field] : 0;
    return sum;
}

static void thinned_stills_keep_the_peak_and_add_up(void **folder) {
    uint64_t peak = write_churn(*folder, 150000);
    struct run run;
    struct run_options options = {.path = *folder};
    assert_null(load_run(&run, &options));
    static const double shares[] = {1, 0.05, 0.001};
    for (size_t i = 0; i < sizeof shares / sizeof *shares; i++) {
        struct reel reel = {.process = run.subject, .device = run.device, .share = shares[i]};
        fill_reels(&reel, 1);
        assert_true(reel.layout_rank > 0 && reel.held_rank > 0);
        assert_true((double)track_size(&reel.pieces) <= 50000 * shares[i]);
        uint64_t highest = 0;
        for (size_t at = 0; at < reel.stills.count; at++) {
            const struct still *still = &reel.stills.items[at];
            if (still->has_stacks && still->has_layout) RAISE(highest, still->in_use);
            assert_int_equal(sum_at(&reel.bands, HELD_BYTES, at), still->in_use);
            if (still->has_stacks) assert_int_equal(sum_at(&reel.held, HELD_BYTES, at), still->in_use);
            if (still->has_layout)
                assert_int_equal(sum_at(&reel.pieces, PIECE_BYTES, at) + sum_at(&reel.segments, SEGMENT_FREE, at),
                                 sum_at(&reel.segments, SEGMENT_SIZE, at));
        }
        assert_int_equal(highest, peak);
        free_reel(&reel);
    }
    free_run(&run);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST_IN_FOLDER(thinned_stills_keep_the_peak_and_add_up)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
