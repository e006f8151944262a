#include "record/stacks/stacks.h"

#include "base/hash.h"
#include "record/core/loader.h"
#include "record/core/recorder.h"
#include "record/python/stack.h"
#include "record/python/torch_library.h"
#include "record/stacks/native_stack.h"
#include "record/stacks/shape.h"

enum { CACHE_ROWS = 1 << 15, FRONT_ROWS = 1 << 8, WAYS = 4, ID_BITS = 20, ID_MASK = (1 << ID_BITS) - 1 };
enum cache_use { FOR_PYTHON = 1, FOR_NATIVE, FOR_STACK, FOR_BLOCK, FOR_GLANCE, FOR_WHOLE_BLOCK };

_Static_assert(TRACE_MAX_DEFINITIONS <= 1 << ID_BITS, "three ids fit an entry");

HOT_DATA atomic_bool job_has_moved_on, job_has_outlived_failure;

/* From a hash to ids, with no lock. An entry that two threads tore fails the check. */
struct entry {
    _Atomic uint64_t key_xor_id, id;
};

/* Keys in steady use are copied to a few pages, since PyTorch pushes the large table out of the TLB. */
static _Alignas(64) struct entry cache[CACHE_ROWS][WAYS], front[FRONT_ROWS][WAYS];

#define LOAD(atomic) atomic_load_explicit(&(atomic), memory_order_relaxed)

/* Ids belong to one trace, so another trace has other keys. */
static uint64_t seed(enum cache_use use) { return ((uint64_t)LOAD(trace_number) << 8 | use) * 0xd6e8feb86659fd93; }

static inline uint64_t find(const struct entry row[WAYS], uint64_t key) {
    uint64_t found = 0;
#pragma GCC unroll 4
    for (int way = 0; way < WAYS; way++) {
        uint64_t id = LOAD(row[way].id);
        found = (LOAD(row[way].key_xor_id) ^ id) == key ? id : found;
    }
    return found;
}

static uint64_t put(struct entry row[WAYS], uint64_t key, uint64_t id) {
    static _Thread_local uint8_t victim;
    int way = 0;
    while (way < WAYS && LOAD(row[way].id) && (LOAD(row[way].key_xor_id) ^ LOAD(row[way].id)) != key) way++;
    if (way == WAYS) way = victim++ % WAYS;
    atomic_store_explicit(&row[way].id, id, memory_order_relaxed);
    atomic_store_explicit(&row[way].key_xor_id, key ^ id, memory_order_relaxed);
    return id;
}

static uint32_t remember(uint64_t key, uint32_t id) { return (uint32_t)put(cache[key % CACHE_ROWS], key, id); }
static uint32_t recall(uint64_t key) { return (uint32_t)find(cache[key % CACHE_ROWS], key); }

/* A layer asks for the same rows in the same order as the one before, so the next can be on its way meanwhile. */
static inline uint64_t find_in_front(uint64_t key) {
    static HOT_DATA _Atomic uint8_t row_after[FRONT_ROWS];
    uint8_t row = key % FRONT_ROWS;
    if (LOAD(row_after[this_thread.last_row]) != row)
        atomic_store_explicit(&row_after[this_thread.last_row], row, memory_order_relaxed);
    this_thread.last_row = row;
    __builtin_prefetch(front[LOAD(row_after[row])]);
    return find(front[row], key);
}

static inline struct python_position glance(void) {
    struct python_position position = glance_at_python();
    if (position.hash && !(LOAD(job_has_moved_on) & LOAD(job_has_outlived_failure)))
        job_has_moved_on = job_has_outlived_failure = true;
    return position;
}

static inline uint16_t instance_at(struct python_position position) {
    return position.module ? instance_of(position.module) : 0;
}

static __attribute__((noinline)) struct python_place find_python_place(uint64_t glance_key) {
    int saved_errno = errno;
    struct python_position position = python_position();
    uint64_t key = hash_mix(seed(FOR_PYTHON), position.hash);
    uint32_t frame = position.hash ? recall(key) : 0;
    if (!frame && position.hash) {
        frame = remember(key, python_stack_define());
        position = python_position(); /* defining may have taught it which frames are modules' */
    }
    put(front[glance_key % FRONT_ROWS], glance_key, frame);
    errno = saved_errno;
    return (struct python_place){frame, instance_at(position)};
}

static inline struct python_place place_at(struct python_position position) {
    if (!position.hash) return (struct python_place){0};
    uint64_t key = hash_mix(seed(FOR_GLANCE), position.hash);
    uint32_t frame = (uint32_t)find_in_front(key);
    return frame ? (struct python_place){frame, instance_at(position)} : find_python_place(key);
}

HOT struct python_place capture_python_place(void) { return place_at(glance()); }

static inline uint64_t place_key(enum cache_use use, uint32_t python_frame, uint64_t detail) {
    uint64_t key = hash_mix(seed(use) ^ python_frame, (uintptr_t)this_thread.node << 16);
    return hash_mix(hash_mix(key, (uint64_t)this_thread.label << 32 | this_thread.forward), detail);
}

static uint64_t native_key(const struct native_stack *native) { return hash_mix(seed(FOR_NATIVE), native->hash); }

static uint32_t define_stack(uint32_t python_frame, const struct native_stack *native) {
    uint64_t key = place_key(FOR_STACK, python_frame, native ? native->hash : 0);
    uint32_t stack = recall(key), native_frame = 0;
    if (stack) return stack;
    if (native && native->depth) {
        native_frame = recall(native_key(native));
        if (!native_frame) native_frame = remember(native_key(native), native_stack_define(native));
    }
    if (!trace_lock()) return 0;
    uint32_t node = this_thread.node ? trace_string(class_name(&this_thread.node)) : 0;
    stack = DEFINE(RECORD_STACK, stack, .python = python_frame, .native = native_frame, .label = this_thread.label,
                   .node = node, .forward = this_thread.forward);
    trace_unlock();
    return remember(key, stack);
}

uint32_t capture_call_stack(const void *caller, bool *by_torch) {
    struct native_stack native;
    unwind(&native);
    /* The search takes the loader's lock, and a stack that was seen before cannot have a new library on it. */
    if (!recall(native_key(&native))) find_torch();
    *by_torch = is_torch_allocator(caller);
    for (unsigned i = 0; i < native.depth; i++) *by_torch |= is_torch_allocator(native.frames[i]);
    return define_stack(capture_python_place().frame, &native);
}

/* An operation's output and its workspace can be of one size, but never come in the same turn. */
static uint64_t turn_in_operation(struct python_position position) {
    enum { LAST_TURN = 7 };
    uint64_t operation = position.hash + position.module + ((uint64_t)this_thread.nodes_run << 48);
    this_thread.turn = operation != this_thread.operation ? 0 : this_thread.turn + (this_thread.turn < LAST_TURN);
    this_thread.operation = operation;
    return this_thread.turn;
}

static __attribute__((noinline)) uint32_t unwind_and_define(uint32_t python_frame) {
    struct native_stack native;
    unwind(&native);
    return define_stack(python_frame, &native);
}

/* Once an operation has had several sizes, one stack serves each power of two. Otherwise a job with dynamic shapes
 * would unwind for ever. */
static __attribute__((noinline)) uint32_t stack_for_new_size(uint64_t operation, uint32_t python_frame, uint64_t size) {
    enum { EXACT_SIZES = 8 };
    uint64_t key = hash_mix(operation, UINT64_MAX >> __builtin_clzll(size));
    uint32_t stack = recall(key);
    if (stack) return stack;
    uint32_t sizes_seen = recall(operation);
    if (sizes_seen < EXACT_SIZES) {
        remember(operation, sizes_seen + 1);
        key = hash_mix(operation, size);
    }
    return remember(key, unwind_and_define(python_frame));
}

static uint32_t stack_of_block(uint32_t python_frame, uint64_t path, uint64_t size) {
    if (stack_mode == STACKS_PYTHON || stack_mode == STACKS_NONE) return define_stack(python_frame, NULL);
    if (stack_mode == STACKS_ALL || !(python_frame || this_thread.node)) return unwind_and_define(python_frame);
    uint64_t operation = place_key(FOR_BLOCK, python_frame, path);
    uint32_t stack = recall(hash_mix(operation, size));
    return stack ? stack : stack_for_new_size(operation, python_frame, size);
}

/* With a key, the answer is kept for the next such block. */
static __attribute__((noinline)) struct block_origin find_origin(struct python_position position, uint64_t path,
                                                                 uint64_t size, uint64_t key) {
    int saved_errno = errno;
    struct block_origin origin = {.place = place_at(position)};
    origin.stack = stack_of_block(origin.place.frame, path, size);
    origin.shape = take_shape();
    if (key && origin.stack && (origin.place.frame || !position.hash))
        put(front[key % FRONT_ROWS], key,
            origin.stack | (uint64_t)origin.shape << ID_BITS | (uint64_t)origin.place.frame << 2 * ID_BITS);
    errno = saved_errno;
    return origin;
}

HOT struct block_origin capture_block_origin(uint64_t size) {
    struct python_position position = stack_mode == STACKS_NONE ? (struct python_position){0} : glance();
    if (stack_mode == STACKS_ALL || (stack_mode == STACKS_AUTO && !position.hash && !this_thread.node))
        return find_origin(position, 0, size, 0);

    /* One operation with one size takes the same native path each time, so that is unwound once. The depth of the
     * native stack tells most paths apart. It is taken from the thread's own storage, so that threads agree on it. */
    uint64_t depth = (uintptr_t)&this_thread - (uintptr_t)__builtin_frame_address(0);
    uint64_t path = depth << 8 | turn_in_operation(position);
    uint64_t key = hash_mix(hash_mix(place_key(FOR_WHOLE_BLOCK, 0, path), size) + hash_of_shape(), position.hash);
    uint64_t ids = find_in_front(key);
    if (!ids) return find_origin(position, path, size, key);
    this_thread.making = NULL;
    return (struct block_origin){
        {(uint32_t)(ids >> 2 * ID_BITS), instance_at(position)}, ids & ID_MASK, ids >> ID_BITS & ID_MASK};
}
