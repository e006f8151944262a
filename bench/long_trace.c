/* Writes a trace that is hard on the page: thousands of stacks and live blocks, and no two steps alike.
 * Usage: long_trace FOLDER EVENTS RANK */
#include "base/hash.h"
#include "base/memory.h"
#include "base/size.h"
#include "trace/writer.h"

#include <stdio.h>

enum { SITES = 400, STACKS = 4000, SLOTS = 6000, SLOTS_PER_SEGMENT = 10, KEPT_SLOTS = 2000 };
#define SLOT_SIZE (8 * MIB)
#define FIRST_ADDRESS UINT64_C(0x7f0000000000)

#define WRITE(type, name, ...) \
    trace_write_fields(&writer, type, &(struct name##_record){__VA_ARGS__}, sizeof(struct name##_record))

static struct trace_writer writer;

static uint64_t define_string(const char *text) {
    static uint64_t count;
    trace_write_string(&writer, text, strlen(text));
    return ++count;
}

/* Stack n is a leaf of its own under one of the sites. */
static void define_stacks(void) {
    uint64_t model = define_string("model.py"), forward = define_string("forward");
    uint64_t framework = define_string("site-packages/torch/nn/functional.py");
    for (uint64_t i = 0; i < SITES; i++)
        WRITE(RECORD_PYTHON_FRAME, python_frame, .caller = i / 4, .file = model, .function = forward, .line = i + 1);
    for (uint64_t i = 0; i < STACKS; i++) {
        WRITE(RECORD_PYTHON_FRAME, python_frame, .caller = 1 + i % SITES, .file = framework, .function = forward,
              .line = i + 1);
        WRITE(RECORD_STACK, stack, .python = SITES + 1 + i);
    }
}

static uint64_t size_in(uint64_t slot, uint64_t seed) {
    return (1 + hash_mix(hash_mix(0, seed), slot) % (SLOT_SIZE / 512)) * 512;
}

static void fill_slot(uint64_t slot, uint64_t seed) {
    WRITE(RECORD_BLOCK, block, .address = FIRST_ADDRESS + slot * SLOT_SIZE, .size = size_in(slot, seed),
          .stack = 1 + slot % STACKS);
}

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    uint64_t events = strtoull(argv[2], NULL, 10), rank = strtoull(argv[3], NULL, 10);
    struct trace_header header = {.magic = TRACE_MAGIC,
                                  .version = TRACE_VERSION,
                                  .size = sizeof header,
                                  .launch = 1,
                                  .start_time = 1,
                                  .pid = 1000 + (uint32_t)rank,
                                  .end = {.how = ENDING_EXIT},
                                  .host = "bench"};
    if (!trace_writer_open(&writer, argv[1], &header, WRITE_AUTO)) return 1;
    uint64_t name = define_string("Simulated GPU");
    WRITE(RECORD_DEVICE, device, .total = 80 * GIB, .name = name, .card = rank + 1);
    define_stacks();
    for (uint64_t slot = 0; slot < SLOTS; slot += SLOTS_PER_SEGMENT)
        WRITE(RECORD_ALLOC, alloc, .key = FIRST_ADDRESS + slot * SLOT_SIZE, .size = SLOTS_PER_SEGMENT * SLOT_SIZE,
              .stack = 1, .flags = MEMORY_BY_TORCH);
    for (uint64_t slot = 0; slot < KEPT_SLOTS; slot++) fill_slot(slot, rank);
    for (uint64_t step = 1; step <= events / 2 / (SLOTS - KEPT_SLOTS); step++) {
        trace_write_context(&writer, 500 * step, 1);
        trace_write_fields(&writer, RECORD_STEP, &step, sizeof step);
        for (uint64_t slot = KEPT_SLOTS; slot < SLOTS; slot++) fill_slot(slot, step);
        for (uint64_t slot = SLOTS; slot-- > KEPT_SLOTS;)
            WRITE(RECORD_BLOCK_FREE, block_free, .address = FIRST_ADDRESS + slot * SLOT_SIZE,
                  .size = size_in(slot, step));
    }
    bool has_failed = writer.error;
    trace_writer_close(&writer);
    return has_failed;
}
