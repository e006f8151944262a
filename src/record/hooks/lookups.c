/* Hands out wrappers when the job looks a hooked function up, with dlsym or with CUDA's own resolvers. */

#include "record/core/loader.h"
#include "record/cuda/api.h"
#include "record/hooks/dispatch.h"
#include "record/hooks/patching.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

/* A later CUDA may give a name other arguments. */
enum { NEWEST_KNOWN_VERSION = 13999 };

static void *dlsym_of_hooked_name(void *handle, const char *name) {
    int saved_errno = errno;
    const struct hook *hook = find_hook(name);
    bool from_driver = is_in_library(__builtin_return_address(0), "libcuda.so");
    void *found = next_dlsym()(handle, name);
    if (is_our_code(found) || (!found && handle == RTLD_DEFAULT)) {
        /* A lookup in the global scope. Our export must not pass for CUDA where there is none, nor hide the library
         * that the caller would have got. */
        found = find_next(name, NULL);
        if (!found) found = next_dlsym()(RTLD_NEXT, name); /* fails, and leaves the dlerror that is due */
    }
    errno = saved_errno;
    return from_driver ? found : wrap(hook, found);
}

static bool is_ours_alone(const char *name) {
    int saved_errno = errno;
    bool alone = !find_next(name, NULL);
    errno = saved_errno;
    return alone;
}

/* Called by dlsym in entry.S, which jumps to the result. */
dlsym_function *choose_dlsym(void *handle, const char *name) {
    /* Whoever has just loaded a library looks something up in it next. */
    if (is_recording() && is_loaded_late()) {
        int saved_errno = errno;
        patch_new_libraries();
        errno = saved_errno;
    }
    const struct hook *hook = find_hook(name);
    /* cuDNN and cuBLAS look up their own parts by these names. */
    bool wanted = hook && (hook->library <= RUNTIME || hook->library == NCCL);
    /* RTLD_NEXT depends on the caller, so it is left alone unless it could only find our export. */
    if (wanted && handle == RTLD_NEXT) wanted = is_ours_alone(name);
    return wanted ? dlsym_of_hooked_name : next_dlsym();
}

static const struct hook *find_variant(const char *base, int version, uint64_t flags) {
    const struct hook *best = NULL;
    size_t length = strlen(base);
    for (const struct hook *hook = hooks; hook < hooks + hook_count; hook++) {
        if (hook->library != DRIVER || hook->since > version || strncmp(hook->symbol, base, length) != 0) continue;
        if (hook->symbol[length] != '\0' && hook->symbol[length] != '_') continue;
        if (uses_per_thread_stream(hook) && !(flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)) continue;
        best = hook; /* the list has newer variants, and per-thread twins, later */
    }
    return best;
}

static void wrap_result(struct call *call, int version, uint64_t flags) {
    const char *base = ARGUMENT(const char *, 0);
    void **result = ARGUMENT(void **, 1);
    if (!forward(call) || !base || !result || version > NEWEST_KNOWN_VERSION) return;
    if (uses_per_thread_stream(call->hook) && !flags) flags = CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    const struct hook *hook = find_variant(base, version, flags);
    if (hook) *result = wrap(hook, *result);
}

void on_get_proc_address(struct call *call) { wrap_result(call, ARGUMENT(int, 2), ARGUMENT(uint64_t, 3)); }

/* The answer depends on the runtime's version, which we do not know. Only cuCtxCreate has changed since 11.3 added this
 * call, so that one gets no wrapper. */
void on_get_entry_point(struct call *call) {
    const char *base = ARGUMENT(const char *, 0);
    if (base && strcmp(base, "cuCtxCreate") == 0)
        forward(call);
    else
        wrap_result(call, NEWEST_KNOWN_VERSION, ARGUMENT(uint64_t, 2));
}
