#include "record/torch.h"

#include "base/system.h"
#include "record/lazy.h"
#include "record/loader.h"
#include "record/python_stack.h"
#include "record/recorder.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static struct lazy found;
static struct library_span allocator;
static atomic_int version;

/* The quoted value on the line that assigns to the name. */
static bool read_assignment(const char *source, const char *name, char value[64]) {
    size_t length = strlen(name);
    for (const char *line = source; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (strncmp(line, name, length) == 0 && strchr(" :", line[length]))
            return sscanf(line, "%*[^'\"\n]%*['\"]%63[^'\"\n]", value) == 1;
    }
    return false;
}

static void record_version(void) {
    char path[PATH_MAX], source[2048], value[64];
    int folder = (int)(basename(allocator.path) - allocator.path);
    snprintf(path, sizeof path, "%.*s../version.py", folder, allocator.path);
    if (!read_small_file(path, source, sizeof source)) { /* conda keeps the libraries in its own lib */
        snprintf(path, sizeof path, "%.*spython3.%d/site-packages/torch/version.py", folder, allocator.path,
                 python_minor_version());
        read_small_file(path, source, sizeof source);
    }
    if (read_assignment(source, "cuda", value)) record_property("torch_cuda", value);
    bool has_version = read_assignment(source, "__version__", value);
    record_property("torch", has_version ? value : "unknown");
    char *rest;
    long major = has_version ? strtol(value, &rest, 10) : 0;
    if (has_version && *rest) version = (int)(major % 100 * 100 + strtol(rest + 1, NULL, 10) % 100);
}

void record_torch_settings(void) {
    static const char *const variables[] = {"PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF",
                                            "PYTORCH_NO_CUDA_MEMORY_CACHING"};
    record_environment(variables, COUNT_OF(variables));
}

void describe_torch(void) {
    if (!lazy_is_ready(&found)) return;
    record_version();
    record_torch_settings();
    if (*parsed_torch_settings()) record_property("allocator_settings", parsed_torch_settings());
    watch_torch_calls();
    if (sees_torch_calls()) record_property("allocator_calls", "seen");
}

bool find_torch(void) {
    if (lazy_is_ready(&found)) return true;
    struct library_span result = find_library("libcaffe2_gpu"); /* the allocator's home up to PyTorch 1.0 */
    if (!result.size || !find_next("THCCachingAllocator_get", NULL)) result = find_library("libc10_cuda");
    if (!result.size) return false;
    if (lazy_publish(&found, &allocator, &result, sizeof result)) describe_torch();
    return true;
}

bool is_torch_allocator(const void *address) {
    return lazy_is_ready(&found) && is_in_span(allocator, (uintptr_t)address);
}

bool is_torch_before(int release) { return version && version < release; }

bool torch_reports_failures(void) {
    const char *conf =
        getenv("PYTORCH_CUDA_ALLOC_CONF") ? getenv("PYTORCH_CUDA_ALLOC_CONF") : getenv("PYTORCH_ALLOC_CONF");
    return version >= 100 && !getenv("PYTORCH_NO_CUDA_MEMORY_CACHING") && !(conf && strstr(conf, "cudaMallocAsync"));
}
