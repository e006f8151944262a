/* What can be learnt of a PyTorch that reports no blocks, from its counter and its engine. */
#include "record/core/events.h"
#include "record/core/loader.h"
#include "record/cuda/call.h"
#include "record/cuda/driver.h"
#include "record/python/torch_library.h"
#include "record/stacks/stacks.h"

#include <errno.h>

/* The only view inside the segments of a release that reports no blocks. It takes no lock, and is gone from 1.4. */
static void record_allocated_bytes(void) {
    static void *_Atomic cache;
    uint64_t (*allocated_on)(int) =
        find_next_once(&cache, "_ZN3c104cuda20CUDACachingAllocator22currentMemoryAllocatedEi");
    int device = current_device();
    if (!allocated_on || device == NO_DEVICE) return;
    uint64_t allocated = allocated_on(device);
    RECORD(RECORD_TOTALS, totals, .device = (uint64_t)device, .allocated = allocated);
}

/* The backward pass that is running. Its threads have no Python frames, so its segments go to the line that began it.
 */
static _Atomic uint32_t backward_line;
static const void *_Atomic engine_class;

static void end_backward(const uint32_t *outer_line) { backward_line = *outer_line; }

typedef struct {
    void *begin, *end, *capacity;
} vector;

/* Only releases that report no blocks have this signature. */
#define EXECUTE "_ZN5torch8autograd6Engine7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_INS0_8VariableESaIS8_EEbbS7_"
EXPORT vector execute(void *engine, void *roots, void *inputs, bool keeps, bool creates,
                      void *outputs) __asm__(EXECUTE);
vector execute(void *engine, void *roots, void *inputs, bool keeps, bool creates, void *outputs) {
    static void *_Atomic next_cache;
    int saved_errno = errno;
    __typeof__(execute) *next = find_next_once(&next_cache, EXECUTE);
    __attribute__((cleanup(end_backward))) uint32_t outer_line = backward_line;
    if (!outer_line && is_recording() && stack_mode != STACKS_NONE) {
        engine_class = *(const void *const *)engine;
        backward_line = capture_python_place().frame;
        RECORD(RECORD_NODE_RUN, node_run, backward_line);
    }
    errno = saved_errno;
    return next(engine, roots, inputs, keeps, creates, outputs);
}

static void note_backward_line(void) {
    if (!engine_class) return;
    this_thread.forward = capture_python_place().frame ? 0 : backward_line;
    this_thread.node = this_thread.forward ? engine_class : NULL;
}

static void before_segment(void) {
    const struct call *call = this_thread.call;
    /* PyTorch's counter calls the CUDA runtime, so it must not be read from a driver call inside the runtime. */
    if (is_torch_before(104) && call->hook->library == RUNTIME && is_torch_allocator(call->caller))
        record_allocated_bytes();
    note_backward_line();
}
ON(malloc, before_segment);
