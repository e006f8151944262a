/* Links each autograd node that runs in a backward pass to the Python frame that created it in the forward pass. */

#include "base/system.h"
#include "record/core/loader.h"
#include "record/core/recorder.h"
#include "record/stacks/stacks.h"
#include "record/torch/abi.h"

#include <errno.h>
#include <string.h>

#define NEXT_SEQUENCE "_ZN2at15sequence_number17get_and_incrementEv"
#define THREAD_NUMBER "_ZN2at14RecordFunction15currentThreadIdEv"
#define EVALUATE                                                                                                       \
    "_ZN5torch8autograd6Engine17evaluate_functionERSt10shared_ptrINS0_9GraphTaskEEPNS0_4NodeERNS0_11InputBufferERKS2_" \
    "INS0_10ReadyQueueEE"

enum { REMEMBERED_NODES = 1 << 18 };

/* The low half is the Python frame. The high half checks that the slot still belongs to this trace, thread and node. */
static _Atomic uint64_t creators[REMEMBERED_NODES];

static _Atomic uint64_t *slot_of(uint64_t thread, uint64_t sequence) {
    return &creators[(sequence + thread * 40503) % REMEMBERED_NODES];
}

static uint64_t check_of(uint64_t thread, uint64_t sequence) {
    return (((uint64_t)trace_number << 26) + (thread << 16) + sequence / REMEMBERED_NODES + 1) << 32;
}

static bool is_following(void) { return is_recording() && stack_mode != STACKS_NONE; }

static __attribute__((cold)) uint32_t ask_thread_number(void) {
    static void *_Atomic cache;
    int saved_errno = errno;
    uint64_t (*thread_number)(void) = find_next_once(&cache, THREAD_NUMBER);
    errno = saved_errno;
    return this_thread.torch_number = thread_number ? (uint32_t)thread_number() : 0;
}

HOT EXPORT uint64_t next_sequence(void) __asm__(NEXT_SEQUENCE);
uint64_t next_sequence(void) {
    NEXT(next_sequence, NEXT_SEQUENCE);
    uint64_t sequence = next();
    if (!is_following()) return sequence;
    uint64_t thread = this_thread.torch_number ? this_thread.torch_number : ask_thread_number();
    this_thread.node_python = capture_python_place().frame;
    atomic_store_explicit(slot_of(thread, sequence), check_of(thread, sequence) | this_thread.node_python,
                          memory_order_relaxed);
    return sequence;
}

/* Where a Node keeps its number depends on its base class. A guess counts only if it names a node that we saw made. */
static uint32_t find_creator(const uint64_t *node) {
    static const unsigned sequence_words[] = {3, 2};
    enum { WORDS_TO_THREAD = 3, PLAUSIBLE_BITS = 48 };
    for (size_t i = 0; i < COUNT_OF(sequence_words); i++) {
        uint64_t sequence = node[sequence_words[i]], thread = node[sequence_words[i] + WORDS_TO_THREAD];
        if (sequence == UINT64_MAX) break; /* a leaf's, which no line made */
        if (sequence >> PLAUSIBLE_BITS || !thread || thread >> 32) continue;
        uint64_t slot = atomic_load_explicit(slot_of(thread, sequence), memory_order_relaxed);
        __builtin_prefetch(slot_of(thread, sequence - 8)); /* nodes run from the newest to the oldest */
        if (slot >> 32 << 32 == check_of(thread, sequence)) return (uint32_t)slot;
    }
    return 0;
}

/* The frames whose nodes have been recorded as run. Layers share frames, and a repeat tells a reader nothing until the
 * job has moved on. */
static HOT_DATA _Atomic uint32_t frames_run[128];

static __attribute__((noinline)) void write_node_run(uint32_t frame) {
    int saved_errno = errno;
    if (atomic_exchange(&job_has_moved_on, false))
        for (size_t i = 0; i < COUNT_OF(frames_run); i++)
            atomic_store_explicit(&frames_run[i], 0, memory_order_relaxed);
    atomic_store_explicit(&frames_run[frame % COUNT_OF(frames_run)], frame, memory_order_relaxed);
    RECORD(RECORD_NODE_RUN, node_run, frame);
    errno = saved_errno;
}

static bool is_news(uint32_t frame) { return job_has_moved_on || frames_run[frame % COUNT_OF(frames_run)] != frame; }

struct running_node {
    const void *node;
    uint32_t forward;
};

static void restore_node(const struct running_node *outer) {
    this_thread.node = outer->node;
    this_thread.forward = outer->forward;
    this_thread.node_python = 0;
}

HOT EXPORT void evaluate(void *engine, void *task, void *node, void *inputs, void *queue) __asm__(EVALUATE);
void evaluate(void *engine, void *task, void *node, void *inputs, void *queue) {
    NEXT(evaluate, EVALUATE);
    /* Restored also when an out-of-memory error unwinds through here. */
    __attribute__((cleanup(restore_node), unused)) struct running_node outer = {this_thread.node, this_thread.forward};
    if (is_following()) {
        this_thread.nodes_run++;
        this_thread.node = *(const void *const *)node;
        this_thread.forward = find_creator(node);
        if (this_thread.forward && is_news(this_thread.forward)) write_node_run(this_thread.forward);
    }
    next(engine, task, node, inputs, queue);
}
