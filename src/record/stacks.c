#include "record/stacks.h"

#include "base/hash.h"
#include "record/native_stack.h"
#include "record/python_stack.h"
#include "record/recorder.h"
#include "record/settings.h"
#include "record/torch.h"

enum { CACHE_ROWS = 1 << 14, CACHE_WAYS = 4 };
enum cache_use { FOR_PYTHON = 1, FOR_NATIVE, FOR_STACK, FOR_BLOCK };

/* From a hash to an id, with no lock. An entry that two threads tore fails the check. */
static struct entry { _Atomic uint64_t key_xor_id, id; } cache[CACHE_ROWS][CACHE_WAYS] __attribute__((aligned(64)));

/* Ids belong to one trace, so another trace has other keys. */
static uint64_t seed(enum cache_use use) {
    return hash_mix(use, (uint64_t)atomic_load_explicit(&trace_number, memory_order_relaxed) << 32);
}

static uint32_t recall(uint64_t key) {
    for (const struct entry *entry = cache[key % CACHE_ROWS], *end = entry + CACHE_WAYS; entry < end; entry++) {
        uint64_t id = atomic_load_explicit(&entry->id, memory_order_relaxed);
        if ((atomic_load_explicit(&entry->key_xor_id, memory_order_relaxed) ^ id) == key) return (uint32_t)id;
    }
    return 0;
}

static uint32_t remember(uint64_t key, uint32_t id) {
    struct entry *row = cache[key % CACHE_ROWS], *entry = &row[(key >> 32) % CACHE_WAYS];
    for (int way = 0; way < CACHE_WAYS; way++)
        if (!row[way].id) entry = &row[way];
    entry->id = id;
    entry->key_xor_id = key ^ id;
    return id;
}

struct python_place capture_python_place(void) {
    struct python_position position = python_position();
    if (!position.hash) return (struct python_place){0};
    uint64_t key = hash_mix(seed(FOR_PYTHON), position.hash);
    uint32_t frame = recall(key);
    if (!frame) {
        frame = remember(key, python_stack_define());
        position = python_position(); /* defining may have taught it which frames are modules' */
    }
    return (struct python_place){frame, position.module ? (uint16_t)(hash_mix(0, position.module) % 16383 + 1) : 0};
}

static uint64_t place_key(enum cache_use use, uint32_t python_frame, uint64_t detail) {
    uint64_t key = hash_mix(seed(use) ^ python_frame, (uintptr_t)this_thread.node << 16);
    return hash_mix(hash_mix(key, (uint64_t)this_thread.label << 32 | this_thread.forward), detail);
}

static uint32_t define_stack(uint32_t python_frame, const struct native_stack *native) {
    uint32_t native_frame = 0;
    if (native && native->depth) {
        uint64_t key = hash_mix(seed(FOR_NATIVE), native->hash);
        native_frame = recall(key);
        if (!native_frame) native_frame = remember(key, native_stack_define(native));
    }
    uint64_t key = place_key(FOR_STACK, python_frame, native_frame);
    uint32_t stack = recall(key);
    if (stack || !trace_lock()) return stack;
    stack = DEFINE(RECORD_STACK, stack, .python = python_frame, .native = native_frame, .label = this_thread.label,
                   .node = trace_string(this_thread.node), .forward = this_thread.forward);
    trace_unlock();
    return remember(key, stack);
}

uint32_t capture_call_stack(const void *caller, bool *by_torch) {
    struct native_stack native;
    native_stack_capture(&native);
    *by_torch = false;
    if (find_torch()) {
        *by_torch = is_torch_allocator(caller);
        for (unsigned i = 0; i < native.depth; i++) *by_torch |= is_torch_allocator(native.frames[i]);
    }
    return define_stack(capture_python_place().frame, &native);
}

/* An operation's output and its workspace can be of one size, but never come in the same turn. */
static uint64_t turn_in_operation(struct python_place place) {
    enum { LAST_TURN = 7 };
    static _Thread_local struct { uint64_t operation, turn; } last;
    uint64_t operation = ((uint64_t)place.frame << 16 | place.instance) ^ (uint64_t)this_thread.nodes_run << 48;
    last.turn = operation != last.operation ? 0 : last.turn + (last.turn < LAST_TURN);
    last.operation = operation;
    return last.turn;
}

uint32_t capture_block_stack(struct python_place place, uint64_t size) {
    uint32_t python_frame = place.frame;
    enum stack_mode mode = settings()->stacks;
    if (mode == STACKS_PYTHON || mode == STACKS_NONE) return define_stack(python_frame, NULL);

    /* One operation with one size takes the same native path each time, so that is unwound once. Sizes are
     * multiples of 512, which leaves room for the turn. */
    bool reusable = mode == STACKS_AUTO && (python_frame || this_thread.node);
    uint64_t key = place_key(FOR_BLOCK, python_frame, size + turn_in_operation(place));
    uint32_t stack = reusable ? recall(key) : 0;
    if (stack) return stack;
    struct native_stack native;
    native_stack_capture(&native);
    stack = define_stack(python_frame, &native);
    return reusable ? remember(key, stack) : stack;
}
