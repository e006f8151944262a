/* Preloaded in a trial. It notes in the trace what allocations do not show: that an optimizer stepped, that a
 * made-up value was read back, that a tensor came out empty, and which blocks are workspaces. src/trial reads
 * the notes. */
#include "sim/probe/probe.h"

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/embed.h"
#include "sim/common/calls.h"
#include "sim/common/original.h"

void vramtrace_note(const char *text, uint64_t value) __attribute__((weak, visibility("default")));
void vramtrace_label_begin(const char *) __attribute__((weak, visibility("default")));
void vramtrace_label_end(void) __attribute__((weak, visibility("default")));
void vramtrace_watch_tensors(void (*)(const int64_t *, size_t, const char *))
    __attribute__((weak, visibility("default")));

static _Thread_local bool are_reads_true;

void probe_note(const char *text, uint64_t value) {
    if (vramtrace_note) vramtrace_note(text, value);
}

void vramtrace_probe_note(const char *text, uint64_t value) { probe_note(text, value); }

void probe_begin_trace(void) {
    if (!vramtrace_label_begin) return;
    vramtrace_label_begin("");
    vramtrace_label_end();
}

EXPORT void vramtrace_probe_note_early(const char *text, uint64_t value);
void vramtrace_probe_note_early(const char *text, uint64_t value) {
    probe_begin_trace();
    probe_note(text, value);
}

/* Whatever part of the job runs it may choose by the answer. Accelerate asks for count,name in every job, and only to
 * see whether cards can reach each other. */
__attribute__((constructor)) static void note_nvidia_smi(int count, char **words) {
    if (strcmp(program_invocation_short_name, "nvidia-smi") != 0) return;
    const char *query = NULL;
    for (int i = 1; i < count; i++)
        if (strncmp(words[i], "--query-gpu=", strlen("--query-gpu=")) == 0) query = strchr(words[i], '=') + 1;
    if (query && strcmp(query, "count,name") == 0) return;
    if (!query || strstr(query, "name") || strstr(query, "compute_cap")) vramtrace_probe_note_early("asked name", 0);
    if (!query || strstr(query, "memory.total") || strstr(query, "memory.free"))
        vramtrace_probe_note_early("asked size", 0);
}

static void look_at_shape(const int64_t *sizes, size_t dimensions, const char *allocator_class) {
    bool is_empty = false;
    for (size_t i = 0; i < dimensions; i++) is_empty |= sizes[i] == 0;
    if (is_empty && !are_reads_true && strstr(allocator_class, "CUDACachingAllocator"))
        probe_note("empty tensor", dimensions);
}

/* Each imports only those before it. */
#define MODULES(X)   \
    X(ahead_batches) \
    X(ahead_data) X(ahead_counters) X(ahead_landmarks) X(ahead_pace) X(ahead_look) X(ahead_steps) X(trial)
#define EMBED(name) EMBED_SCRIPT(name##_script, "src/sim/probe/" #name ".py");
#define LIST(name) {#name, name##_script},
MODULES(EMBED)
const struct python_module vramtrace_probe_modules[] = {MODULES(LIST){0}};

static _Atomic int optimizer_steps;

/* For values_routing.py, while it knows what the card is asked for. Returns the old state. */
EXPORT int vramtrace_probe_set_reads_true(int);
int vramtrace_probe_set_reads_true(int are_true) {
    bool were_true = are_reads_true;
    are_reads_true = are_true;
    return were_true;
}

int vramtrace_probe_optimizer_steps(void) { return optimizer_steps; }

void vramtrace_probe_read_back(size_t bytes) {
    if (are_reads_true) return;
    if (vramtrace_watch_tensors) vramtrace_watch_tensors(look_at_shape);
    probe_note("read-back", bytes);
}

/* PyTorch's functions below return objects. Only on x86-64 is the place for one an ordinary first argument. */
#ifdef __x86_64__

/* Defines `function` in place of `symbol`. It evaluates `look`, then calls the original. */
#define WATCH(function, symbol, parameters, arguments, look)                                         \
    EXPORT void *function parameters __asm__(symbol);                                                \
    void *function parameters {                                                                      \
        static void *_Atomic cache;                                                                  \
        __typeof__(function) *original = find_original(&cache, symbol, __builtin_return_address(0)); \
        look;                                                                                        \
        return original arguments;                                                                   \
    }

/* torch.optim wraps every optimizer's step in a profiler range, even when no profiler runs. */
static void look_at_range(const char *name) {
    static const char prefix[] = "Optimizer.step#";
    if (strncmp(name, prefix, sizeof prefix - 1) != 0) return;
    optimizer_steps++;
    probe_note("optimizer step", 0);
}

/* In both of libstdc++'s ABIs, a string starts with a pointer to its text. */
#define RANGE "_ZN5torch8autograd8profiler25record_function_enter_newERK"
WATCH(enter_range, RANGE "NSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEERKSt8optionalIS7_E",
      (void *result, const char *const *name, void *detail), (result, name, detail), look_at_range(*name))
WATCH(enter_range_old_abi, RANGE "SsRKSt8optionalISsE", (void *result, const char *const *name, void *detail),
      (result, name, detail), look_at_range(*name))

#endif
