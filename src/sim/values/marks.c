/* Gives tensors on a card the dispatch keys that lead their operators to values_routing.py, and keeps those keys turned
 * on. */
#include "sim/common/original.h"
#include "sim/libraries/library.h"
#include "sim/values/scripts.h"

/* As in values_routing.py. */
static struct marks {
    uint64_t cuda, followed, any_float, small_float; /* sets of keys */
    uint64_t small_bytes, size_offset;               /* the second, within a storage */
    uint64_t keys[3];
    bool (*is_excluded)(uint16_t key);
    void (*set_excluded)(uint16_t key, bool);
} marks;
static _Atomic bool has_marks;
static _Thread_local bool is_paused;

EXPORT void vramtrace_sim_mark_tensors(const struct marks *given);
void vramtrace_sim_mark_tensors(const struct marks *given) {
    marks = *given;
    has_marks = true;
}

/* Each thread starts with the keys turned off, and some of PyTorch's guards turn them off again. */
static void update_keys(void) {
    if (!has_marks || marks.is_excluded((uint16_t)marks.keys[0]) == is_paused) return;
    for (size_t i = 0; i < COUNT(marks.keys); i++) marks.set_excluded((uint16_t)marks.keys[i], is_paused);
}

/* In this thread. Returns the old state. */
EXPORT int vramtrace_sim_pause_values(int pauses);
int vramtrace_sim_pause_values(int pauses) {
    bool was_paused = is_paused;
    is_paused = pauses;
    update_keys();
    return was_paused;
}

#define MODE_QUESTION "_ZN2at4impl27torch_function_mode_enabledEv"

/* PyTorch asks this as it takes any call from Python. */
EXPORT bool has_function_mode(void) __asm__(MODE_QUESTION);
bool has_function_mode(void) {
    static void *_Atomic original;
    update_keys();
    return ((__typeof__(has_function_mode) *)find_original(&original, MODE_QUESTION, __builtin_return_address(0)))();
}

static uint64_t marks_for(const char *storage, uint16_t dtype) {
    enum { LAST_INTEGER = 4, LAST_COMPLEX = 10, BOOLEAN = 11, BFLOAT16 = 15 };
    if (dtype <= LAST_INTEGER || dtype == BOOLEAN) return marks.followed;
    if (!storage || (dtype > LAST_COMPLEX && dtype != BFLOAT16)) return 0;
    bool is_small = *(const uint64_t *)(storage + marks.size_offset) <= marks.small_bytes;
    return marks.any_float | (is_small ? marks.small_float : 0);
}

#define CONSTRUCTOR "_ZN3c1010TensorImplC1EONS_7StorageENS_14DispatchKeySetEN6caffe28TypeMetaE"

/* Before PyTorch 1.8 the dtype is a pointer, so it is passed on whole. */
EXPORT void construct_tensor(void *tensor, const char **storage, uint64_t keys, uintptr_t dtype) __asm__(CONSTRUCTOR);
void construct_tensor(void *tensor, const char **storage, uint64_t keys, uintptr_t dtype) {
    static void *_Atomic original;
    const void *caller = __builtin_return_address(0);
    run_scripts_if_due();
    if (has_marks && (keys & marks.cuda) == marks.cuda) {
        keys |= marks_for(*storage, (uint16_t)dtype);
        update_keys();
    }
    ((__typeof__(construct_tensor) *)find_original(&original, CONSTRUCTOR, caller))(tensor, storage, keys, dtype);
}
