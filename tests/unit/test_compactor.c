/* A trace that the compactor has packed, summed up and cut down tells what the same trace tells whole. */
#include "long_job.h"
#include "report_json.h"

#include "base/size.h"
#include "compact/compactor.h"
#include "passes/growth.h"
#include "render/json/json.h"
#include "trace/header.h"

#include <jansson.h>
#include <sys/stat.h>
#include <unistd.h>

enum { WHOLE, KEPT };

static struct long_job job;
static char folders[JOB_TRACES][PATH_MAX];

static struct process *survey_latest(const char *path) {
    static const struct boundary boundary;
    struct trace_contents contents;
    assert_true(open_contents(&contents, path, EXTENT_LATEST));
    struct process *process = survey_contents(path, &contents, &boundary);
    load_places(process);
    return process;
}

static struct compactor *begin(const char *folder, uint64_t max_size, uint64_t spike_step) {
    for (int i = 0; i < JOB_TRACES; i++) {
        snprintf(folders[i], PATH_MAX, "%s/%d", folder, i);
        mkdir(folders[i], 0777);
    }
    begin_long_job(&job, (const char *const[]){folders[WHOLE], folders[KEPT]}, spike_step);
    uint32_t state = COMPACTOR_RUNNING;
    assert_true(TRACE_HEADER_SET(job.writers[KEPT].path, max_size, max_size));
    assert_true(TRACE_HEADER_SET(job.writers[KEPT].path, compactor, state));
    return begin_compacting(job.writers[KEPT].path);
}

static uint64_t file_size(int trace) {
    struct stat status;
    assert_int_equal(stat(job.writers[trace].path, &status), 0);
    return (uint64_t)status.st_size;
}

static void run_steps(struct compactor *compactor, int count) {
    while (count--) {
        run_step(&job);
        assert_int_not_equal(compact_batch(compactor), COMPACTING_FAILED);
    }
}

/* Timelines have other points, and are compared apart. */
static void remove_expected_differences(json_t *value) { // NOLINT(misc-no-recursion)
    static const char *const keys[] = {"timeline", "trace", "dropped", "notes", "note_kinds", "non_fixes", "evidence"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) json_object_del(value, keys[i]);
    const char *key;
    size_t index;
    json_t *member;
    json_object_foreach (value, key, member) remove_expected_differences(member);
    json_array_foreach (value, index, member) remove_expected_differences(member);
}

static void expect_same_json(const struct report *whole, const struct report *kept) {
    json_t *values[] = {json_of(whole), json_of(kept)};
    char *texts[2];
    for (int i = 0; i < 2; i++) {
        remove_expected_differences(values[i]);
        texts[i] = json_dumps(values[i], JSON_INDENT(1));
        json_decref(values[i]);
    }
    size_t same = 0;
    while (texts[0][same] && texts[0][same] == texts[1][same]) same++;
    if (texts[0][same] || texts[1][same])
        fail_msg("%.600s\nbecame\n%.600s", texts[0] + excess(same, 300), texts[1] + excess(same, 300));
    free(texts[0]);
    free(texts[1]);
}

/* A point of a summary is up to two of ours wide. */
static void expect_same_shape(const struct timeline *whole, const struct timeline *kept) {
    for (unsigned i = 0; i < TIMELINE_POINTS; i++) {
        uint64_t nearby = 0;
        for (uint64_t j = excess(i, 3); j <= i + 3 && j < TIMELINE_POINTS; j++) RAISE(nearby, whole->points[j]);
        assert_in_range(kept->points[i], whole->points[i], nearby);
    }
}

static void expect_same_histories(const struct device *whole, const struct device *kept) {
    expect_same_shape(&whole->in_use, &kept->in_use);
    expect_same_shape(&whole->reserved, &kept->reserved);
    assert_int_equal(kept->steps.count, whole->steps.count);
    for (size_t i = 0; i < whole->steps.count; i++) {
        assert_int_equal(kept->steps.items[i].position, whole->steps.items[i].position);
        assert_int_equal(kept->steps.items[i].peak, whole->steps.items[i].peak);
    }
    assert_int_equal(kept->histories.count, whole->histories.count);
    for (size_t i = 0; i < whole->histories.count; i++) {
        const struct site_history *expected = whole->histories.items[i], *got = kept->histories.items[i];
        assert_string_equal(got->site->name, expected->site->name);
        assert_int_equal(got->allocations, expected->allocations);
        assert_int_equal(got->peak, expected->peak);
        assert_memory_equal(got->at_steps, expected->at_steps, whole->steps.count * sizeof(uint64_t));
        expect_same_shape(&expected->timeline, &got->timeline);
    }
}

/* Returns whether the reading went through a summary. */
static bool expect_same_report(enum extent extent) {
    static struct report whole, kept;
    struct run_options whole_options = {.path = folders[WHOLE]},
                       kept_options = {.path = folders[KEPT], .extent = extent};
    assert_null(make_report(&whole, &whole_options));
    assert_null(make_report(&kept, &kept_options));
    const struct process *process = kept.run.subject;
    assert_string_equal(process->problem, "");
    assert_int_equal(process->events, job.events);
    assert_int_equal(process->records, whole.run.subject->records);
    assert_int_equal(process->steps, job.step);
    expect_same_json(&whole, &kept);
    FOR_EACH_DEVICE (device, process) expect_same_histories(whole.run.subject->devices[device->index], device);
    struct growth growth = measure_growth(process->devices[0]);
    bool has_found_the_leak = false;
    FOR_EACH (site, growth.sites)
        has_found_the_leak |= site->history->site->at.line == LEAKING_LINE && site->grown == site->steps * JOB_LEAK;
    assert_true(has_found_the_leak);
    free(growth.sites.items);

    bool has_resumed = process->resumed_at;
    free_report(&whole);
    free_report(&kept);
    return has_resumed;
}

static void summaries_stand_for_events_that_are_still_kept(void **folder) {
    struct compactor *compactor = begin(*folder, 8 * MIB, 700);
    run_steps(compactor, 1200);
    assert_true(expect_same_report(EXTENT_LATEST));
    end_long_job(&job, true);
    end_compacting(compactor, true);
    assert_true(expect_same_report(EXTENT_LATEST));
    assert_false(expect_same_report(EXTENT_EVERYTHING));
    assert_true(file_size(KEPT) < file_size(WHOLE) / 2);
}

static void dropping_events_changes_no_figure(void **folder) {
    for (const uint64_t *spike = (const uint64_t[]){3, 400, 1990, 0}; *spike; spike++) {
        struct compactor *compactor = begin(*folder, 2 * MIB, *spike);
        run_steps(compactor, 2000);
        assert_in_range(file_size(KEPT), MIB, 2 * MIB);
        end_long_job(&job, *spike == 400);
        end_compacting(compactor, true);
        assert_true(file_size(KEPT) <= MIB);
        assert_true(expect_same_report(EXTENT_EVERYTHING));
        assert_true(expect_same_report(EXTENT_LATEST));
        for (int i = 0; i < JOB_TRACES; i++) unlink(job.writers[i].path);
    }
}

static void a_new_compactor_goes_on_where_one_was_killed(void **folder) {
    for (const uint64_t *spike = (const uint64_t[]){3, 400, 1990, 0}; *spike; spike++) {
        struct compactor *compactor = begin(*folder, 2 * MIB, *spike);
        struct trace_writer *writer = &job.writers[KEPT];
        for (const int *steps = (const int[]){1, 99, 400, 613, 7, 580, 0}; *steps; steps++) {
            run_steps(compactor, *steps);
            end_compacting(compactor, false);
            writer->free_slot = 0;
            assert_true(TRACE_HEADER_SET(writer->path, first_free, writer->free_slot));
            assert_non_null(compactor = begin_compacting(writer->path));
        }
        run_steps(compactor, 300);
        assert_in_range(file_size(KEPT), MIB, 2 * MIB);
        end_long_job(&job, *spike == 400);
        end_compacting(compactor, true);
        assert_true(expect_same_report(EXTENT_EVERYTHING));
        assert_true(expect_same_report(EXTENT_LATEST));
        for (int i = 0; i < JOB_TRACES; i++) unlink(job.writers[i].path);
    }
}

static void a_reading_outlasts_the_reuse_of_its_slots(void **folder) {
    struct compactor *compactor = begin(*folder, MIB, 300);
    run_steps(compactor, 500);
    struct process *process = survey_latest(job.writers[KEPT].path);
    run_steps(compactor, 500);
    play_back(process, (struct moment){0}, true);
    assert_int_equal(process->devices[0]->end.position, process->records);
    assert_int_equal(process->devices[0]->end.ledger[ROW_TENSORS], 500 * JOB_LEAK);
    free_process(process);
    end_long_job(&job, false);
    end_compacting(compactor, true);
}

static void a_failure_that_may_be_fatal_is_never_summed_up(void **folder) {
    struct compactor *compactor = begin(*folder, MIB, 3);
    run_steps(compactor, 400);
    struct trace_writer *writer = &job.writers[KEPT];
    WRITE(writer, RECORD_FAILURE, failure, .device = 1, .size = 3 * GIB, .flags = MEMORY_BY_TORCH | MEMORY_FROM_BLOCKS);
    trace_write_context(writer, writer->time + 3600000, 1);
    for (uint64_t chunks = writer->chunks, address = 1; writer->chunks < chunks + 80; address++) {
        WRITE(writer, RECORD_BLOCK_FREE, block_free, .address = address << 32);
        if (address % 1000 == 0) assert_int_not_equal(compact_batch(compactor), COMPACTING_FAILED);
    }
    end_long_job(&job, false);
    end_compacting(compactor, true);
    struct process *process = survey_latest(writer->path);
    assert_in_range(process->resumed_at, 1, LAST(process->incidents).position - 1000);
    free_process(process);
}

/* Damage anywhere in a kept trace, its slots' headers above all. SEEDS=N makes a longer search. */
static void a_damaged_trace_is_read_as_far_as_it_goes(void **folder) {
    struct compactor *compactor = begin(*folder, MIB, 300);
    run_steps(compactor, 700);
    end_long_job(&job, true);
    end_compacting(compactor, true);
    const char *path = job.writers[KEPT].path, *asked = getenv("SEEDS");
    size_t size = file_size(KEPT);
    uint8_t *bytes = allocate(size, 1);
    FILE *file = fopen(path, "r+");
    assert_int_equal(fread(bytes, size, 1, file), 1);
    for (uint64_t run = 0, runs = asked ? strtoull(asked, NULL, 10) : 24; run < runs; run++) {
        uint64_t seed = run, slot = 1 + next_random(&seed) % (size / TRACE_SLOT - 1);
        assert_int_equal(pwrite(fileno(file), bytes, size, 0), size);
        off_t at = (off_t)(slot * TRACE_SLOT + next_random(&seed) % (run % 2 ? sizeof(struct slot_header) : 2000));
        if (run % 3 == 0)
            assert_int_equal(ftruncate(fileno(file), at), 0);
        else
            assert_int_equal(pwrite(fileno(file), &(uint8_t){bytes[at] ^ 0x55}, 1, at), 1);
        struct report report;
        struct run_options options = {.path = path, .extent = run % 4 < 2 ? EXTENT_LATEST : EXTENT_EVERYTHING};
        assert_null(make_report(&report, &options));
        const struct process *process = report.run.subject;
        assert_true(process->events > 0);
        if (!process->problem[0]) assert_int_equal(process->events, job.events);
        free_report(&report);
    }
    fclose(file);
    free(bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_IN_FOLDER(summaries_stand_for_events_that_are_still_kept),
        TEST_IN_FOLDER(dropping_events_changes_no_figure),
        TEST_IN_FOLDER(a_new_compactor_goes_on_where_one_was_killed),
        TEST_IN_FOLDER(a_reading_outlasts_the_reuse_of_its_slots),
        TEST_IN_FOLDER(a_failure_that_may_be_fatal_is_never_summed_up),
        TEST_IN_FOLDER(a_damaged_trace_is_read_as_far_as_it_goes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
