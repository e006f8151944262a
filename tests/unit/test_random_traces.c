/* Whatever a trace holds, its report is made and rendered, with valid JSON and ledgers that sum to their cards. */
#include "report_json.h"
#include "support.h"

#include "base/size.h"
#include "render/json/json.h"
#include "render/text/text.h"
#include "trace/header.h"

#include <jansson.h>
#include <unistd.h>

enum { DEFAULT_SEEDS = 200, DEFINITIONS = 12 };

static const char *const strings[] = {"train.py",
                                      "/site-packages/torch/optim/adam.py",
                                      "forward",
                                      "cudaMalloc",
                                      "ncclAllReduce",
                                      "RANK",
                                      "1",
                                      "torch",
                                      "2.11.0",
                                      "PYTORCH_CUDA_ALLOC_CONF",
                                      "expandable_segments:True",
                                      "\033[2J\xff%s%n",
                                      "/lib/libtorch_cuda.so",
                                      "/"};

static uint64_t seed;
static uint64_t below(uint64_t limit) { return next_random(&seed) % limit; }

/* Mostly small, so that records refer to each other. */
static uint64_t any_field(void) {
    static const uint64_t edges[] = {UINT64_MAX, INT64_MAX, (uint64_t)INT64_MAX + 1, UINT32_MAX, INT32_MAX, 64, 700};
    switch (below(10)) {
    case 0: return edges[below(COUNT_OF(edges))];
    case 1: return below(4096) * MIB;
    case 2:
    case 3:
    case 4: return below(DEFINITIONS + 4);
    default: return below(3);
    }
}

static void write_any(struct trace_writer *writer, enum record_type type) {
    uint64_t fields[TRACE_MAX_FIELDS];
    for (size_t i = 0; i < COUNT_OF(fields); i++) fields[i] = any_field();
    trace_write_fields(writer, type, fields, sizeof fields);
}

/* Events that make sense, which take the analysis past its first checks. */
static void write_plausible(struct trace_writer *writer) {
    uint64_t address = (1 + below(16)) * GIB, size = (1 + address / GIB) * 32 * MIB, stack = below(DEFINITIONS);
    switch (below(8)) {
    case 0: WRITE(writer, RECORD_ALLOC, alloc, .key = address, .size = size, .stack = stack, .flags = below(2)); break;
    case 1: WRITE(writer, RECORD_FREE, free, .key = address); break;
    case 2: WRITE(writer, RECORD_BLOCK_FREE, block_free, .address = address, .size = size / 2); break;
    case 3: trace_write_context(writer, writer->time + below(50), below(2)); break;
    default: WRITE(writer, RECORD_BLOCK, block, address, size / 2, stack, .flags = below(2));
    }
}

static void write_trace(struct trace_writer *writer, const char *folder, uint32_t pid) {
    begin_trace(writer, folder, pid, WRITE_MAPPED);
    for (size_t i = 0; i < COUNT_OF(strings); i++) trace_write_string(writer, strings[i], strlen(strings[i]));
    for (int i = 0; i < DEFINITIONS; i++)
        for (enum record_type type = RECORD_PYTHON_FRAME; type <= RECORD_PROPERTY; type++) write_any(writer, type);
    WRITE(writer, RECORD_DEVICE, device, .total = 8 * GIB, .name = 1, .uuid = 1);
    uint64_t nonsense_in_eight = below(9);
    for (uint64_t left = below(600); left; left--) {
        if (below(8) < nonsense_in_eight)
            write_any(writer, (enum record_type)(1 + below(RECORD_NUMBERS / 2)));
        else
            write_plausible(writer);
    }
    if (below(4)) {
        WRITE(writer, RECORD_CARD, card, .free = below(256) * MIB);
        WRITE(writer, RECORD_FAILURE, failure, .device = 1, .size = any_field() + below(2) * 300 * MIB,
              .stack = below(DEFINITIONS), .flags = below(2) * (MEMORY_BY_TORCH | MEMORY_FROM_BLOCKS));
    }
    for (uint64_t left = below(4) ? 0 : 5; left && writer->mapping; left--)
        writer->mapping[sizeof(struct trace_header) + below(writer->used - sizeof(struct trace_header))] = below(256);
    struct trace_end end = {(uint32_t)below(6), (uint32_t)below(12), below(2) * writer->time};
    assert_true(TRACE_HEADER_SET(writer->path, end, end));
    trace_writer_close(writer);
}

static void check_json(const struct report *report) {
    json_t *root = json_of(report);
    assert_int_equal(json_array_size(json_object_get(root, "processes")), report->run.processes.count);
    json_decref(root);
}

static void check_text(const struct report *report, enum detail detail) {
    char *text;
    size_t size;
    FILE *file = open_memstream(&text, &size);
    struct terminal terminal = {.file = file, .width = 100, .has_blocks = below(2)};
    render_text(&terminal, report, &(struct text_options){detail, below(2), "vramtrace", "out", NULL});
    fclose(file);
    assert_non_null(strstr(text, "vramtrace"));
    assert_null(strchr(text, '\033'));
    free(text);
}

static void check_ledgers(const struct process *process) {
    FOR_EACH_DEVICE (device, process) {
        uint64_t sum = 0;
        for (int row = 0; row < LEDGER_ROWS; row++) sum += shown_state(device)->ledger[row];
        assert_int_equal(sum, device->total + shown_state(device)->spilled);
    }
}

/* SEEDS=N in the environment makes a longer search. */
static void random_traces_are_reported(void **folder) {
    const char *asked = getenv("SEEDS");
    for (uint64_t run = 0, runs = asked ? strtoull(asked, NULL, 10) : DEFAULT_SEEDS; run < runs; run++) {
        seed = run << 32;
        static struct trace_writer writers[2];
        uint32_t count = 1 + (uint32_t)below(COUNT_OF(writers));
        for (uint32_t i = 0; i < count; i++) write_trace(&writers[i], *folder, i + 1);

        struct report report;
        struct run_options options = {.path = *folder, .shows_end = !below(4)};
        assert_null(make_report(&report, &options));
        FOR_EACH (process, report.run.processes) check_ledgers(*process);
        check_json(&report);
        for (enum detail detail = DETAIL_BRIEF; detail <= DETAIL_FULL; detail++) check_text(&report, detail);
        free_report(&report);
        for (uint32_t i = 0; i < count; i++) unlink(writers[i].path);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST_IN_FOLDER(random_traces_are_reported)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
