/* A hooked CUDA call in progress. Its arguments are plain words, so one handler serves the driver's and the runtime's
 * form of a call, and a call is passed on exactly as it came, whatever its signature. */
#ifndef VRAMTRACE_RECORD_CUDA_CALL_H
#define VRAMTRACE_RECORD_CUDA_CALL_H

#include "record/core/recorder.h"

enum library { DRIVER, RUNTIME, CUBLAS, CUBLASLT, CUDNN, NCCL };
enum { MAX_ARGUMENT_WORDS = 24 };

typedef void handler_function(struct call *);

struct hook {
    const char *symbol;
    handler_function *handler;
    enum library library;
    int since;
    unsigned words;
};

struct call {
    const struct hook *hook;
    void *real;
    const void *caller;
    struct call *outer;
    int status;
    uintptr_t returned; /* for the job: the status, or a function's pointer to a text */
    int errno_for_job;
    int cancel_state; /* the job's, which holds only during the real call */
    bool recorded;    /* this call, or one inside it, has recorded the allocation, change or failure */
    uintptr_t word[MAX_ARGUMENT_WORDS];
};

#define ARGUMENT(type, position) ((type)call->word[position])

/* A large struct passed by value goes on the stack on x86-64, where it takes no register, and by address on aarch64. */
#if defined(__x86_64__)
#define STRUCT_ARGUMENT(type, position) (*(const type *)&call->word[6])
#define AFTER_STRUCT(position) ((position)-1)
#else
#define STRUCT_ARGUMENT(type, position) (*ARGUMENT(const type *, position))
#define AFTER_STRUCT(position) (position)
#endif

#define SIX(from) word[from], word[from + 1], word[from + 2], word[from + 3], word[from + 4], word[from + 5]

/* Words past the last argument are never read by the callee, so they need no value. */
static inline uintptr_t call_with(uintptr_t (*real)(uintptr_t, ...), const uintptr_t *word, unsigned count) {
    // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage)
    return count <= 6 ? real(SIX(0)) : count <= 12 ? real(SIX(0), SIX(6)) : real(SIX(0), SIX(6), SIX(12), SIX(18));
}

/* Makes the real call, which every handler does exactly once. Returns whether it succeeded. */
bool forward(struct call *);

/* True for the first hook to ask among nested ones that do the same job, so that an event counts once. */
bool claim(struct call *);

/* The call as the job made it: cudaMalloc, rather than the cuMemAlloc inside it. */
const struct call *as_called(const struct call *);

bool uses_per_thread_stream(const struct hook *);

#define HOOK(library, symbol, since, handler, words) handler_function handler;
#include "record/cuda/hook_list.h"
#undef HOOK

#endif
