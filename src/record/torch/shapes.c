/* Hooks in the functions that make tensors, which know the shape that the allocator is not told. */
#include "record/stacks/shape.h"
#include "record/torch/abi.h"

/* Not in the header: it is for the probe of `vramtrace fit`. */
typedef void tensor_watcher(const int64_t *sizes, size_t rank, const char *allocator_class);
static HOT_DATA tensor_watcher *_Atomic watcher;
EXPORT void vramtrace_watch_tensors(tensor_watcher *);
void vramtrace_watch_tensors(tensor_watcher *function) { watcher = function; }

/* The first two functions hooked here return C++ objects. Only on x86-64 is the address for such a result an ordinary
 * first argument. */
#ifdef __x86_64__

/* Also when an out-of-memory error unwinds through the hook. */
static inline void end_making(const struct new_tensor *tensor __attribute__((unused))) { this_thread.making = NULL; }

#define MAKING(sizes, rank, dtype)                                                        \
    __attribute__((cleanup(end_making))) struct new_tensor tensor = {sizes, rank, dtype}; \
    this_thread.making = &tensor

static inline void tell_watcher(const int64_t *sizes, size_t rank, const void *allocator) {
    tensor_watcher *function = atomic_load_explicit(&watcher, memory_order_relaxed);
    if (function) function(sizes, rank, class_name(allocator));
}

#define EMPTY_HOOK(function, symbol)                                                                                 \
    HOT EXPORT void *function(void *, const int64_t *, size_t, void *, uint64_t, uintptr_t,                          \
                              uintptr_t) __asm__(symbol);                                                            \
    void *function(void *result, const int64_t *sizes, size_t rank, void *allocator, uint64_t keys, uintptr_t dtype, \
                   uintptr_t format) {                                                                               \
        NEXT(function, symbol);                                                                                      \
        tell_watcher(sizes, rank, allocator);                                                                        \
        MAKING(sizes, rank, (int8_t)dtype);                                                                          \
        return next(result, sizes, rank, allocator, keys, dtype, format);                                            \
    }

/* PyTorch had an optional of its own until 2.1. */
#define EMPTY "_ZN2at6detail13empty_genericEN3c108ArrayRefIlEEPNS1_9AllocatorENS1_14DispatchKeySetENS1_10ScalarTypeE"
EMPTY_HOOK(empty_since_2_2, EMPTY "St8optionalINS1_12MemoryFormatEE")
EMPTY_HOOK(empty_until_2_1, EMPTY "NS1_8optionalINS1_12MemoryFormatEEE")

#define STRIDED \
    "_ZN2at6detail21empty_strided_genericEN3c108ArrayRefIlEES3_PNS1_9AllocatorENS1_14DispatchKeySetENS1_10ScalarTypeE"
HOT EXPORT void *empty_strided(void *, const int64_t *, size_t, const int64_t *, size_t, void *, uint64_t,
                               uintptr_t) __asm__(STRIDED);
void *empty_strided(void *result, const int64_t *sizes, size_t rank, const int64_t *strides, size_t count,
                    void *allocator, uint64_t keys, uintptr_t dtype) {
    NEXT(empty_strided, STRIDED);
    tell_watcher(sizes, rank, allocator);
    MAKING(sizes, rank, (int8_t)dtype);
    return next(result, sizes, rank, strides, count, allocator, keys, dtype);
}

/* Where a tensor keeps its dtype changes from release to release, and this is an exported way to read it. */
static int8_t dtype_of(const void *tensor) {
    static void *_Atomic cache;
    int8_t (*result_type)(const void *, const void *) =
        find_next_once(&cache, "_ZN2at6native11result_typeERKNS_6TensorES3_");
    return (int8_t)(result_type ? result_type(tensor, tensor) : -1);
}

#define RESIZE_HOOK(function, symbol)                                                      \
    HOT EXPORT void *function(void *, const int64_t *, size_t, uintptr_t) __asm__(symbol); \
    void *function(void *self, const int64_t *sizes, size_t rank, uintptr_t format) {      \
        NEXT(function, symbol);                                                            \
        int8_t dtype = dtype_of(self);                                                     \
        MAKING(sizes, rank, dtype);                                                        \
        if (dtype < 0) this_thread.making = NULL;                                          \
        return next(self, sizes, rank, format);                                            \
    }

#define RESIZE "_ZN2at6native12resize_cuda_ERKNS_6TensorEN3c108ArrayRefIlEE"
RESIZE_HOOK(resize_since_2_2, RESIZE "St8optionalINS4_12MemoryFormatEE")
RESIZE_HOOK(resize_until_2_1, RESIZE "NS4_8optionalINS4_12MemoryFormatEEE")

#endif
