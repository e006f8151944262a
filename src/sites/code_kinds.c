#include "sites/code_kinds.h"

#include "base/text.h"

static bool is_installed(const char *path) { return contains_any(path, TEXTS("/site-packages/", "/dist-packages/")); }

static enum code_kind move_boundary(const char *path, const struct boundary *boundary, enum code_kind usual) {
    FOR_EACH (part, boundary->own)
        if (strstr(path, *part)) return CODE_USER;
    FOR_EACH (part, boundary->skipped)
        if (strstr(path, *part)) return CODE_FRAMEWORK;
    return usual;
}

const char *path_in_torch(const char *file) {
    const char *package = strstr(file, "-packages/torch/");
    if (package) return package + strlen("-packages/torch/");
    package = strstr(file, "/pytorch/torch/"); /* a checkout, as `pip install -e` leaves it */
    return package ? package + strlen("/pytorch/torch/") : "";
}

size_t launched_package(const char *script, const char *callee) {
    size_t prefix = excess((size_t)(basename(script) - script), strlen("bin/"));
    if (!prefix || !starts_with(script + prefix - 1, "/bin/") || strncmp(script, callee, prefix) != 0 ||
        !starts_with(callee + prefix, "lib") || !is_installed(callee) || ends_with(script, ".py"))
        return 0;
    const char *end = strchr(strstr(callee, "-packages/") + strlen("-packages/"), '/');
    return end ? (size_t)(end + 1 - callee) : strlen(callee);
}

static enum code_kind usual_python_kind(const char *file) {
    if (contains_any(file, TEXTS("torchinductor_", "<eval_with_key>", "/inductor_cache/", "/torch_compile_cache/")))
        return CODE_GENERATED;
    /* Inductor's modules are named by a hash of 52 characters that starts with c, wherever its cache is. */
    const char *name = basename(file);
    if (name[0] == 'c' && strspn(name, "abcdefghijklmnopqrstuvwxyz234567") == 52) return CODE_GENERATED;
    if (!*file || *path_in_torch(file) || starts_with(file, "<frozen ") || strstr(file, "-packages/triton/"))
        return CODE_FRAMEWORK;
    if (is_plumbing_file(file)) return CODE_FRAMEWORK;
    if (is_installed(file)) return CODE_PACKAGE;
    return contains_any(file, TEXTS("/lib/python3.", "/lib64/python3.")) ? CODE_FRAMEWORK : CODE_USER;
}

enum code_kind python_code_kind(const char *file, const struct boundary *boundary) {
    return move_boundary(file, boundary, usual_python_kind(file));
}

bool is_cuda_library(const char *path) { return starts_with_any(basename(path), TEXTS("libcuda.", "libcudart")); }

const char *vendor_by_prefix(const char *name) {
    static const char *const names[] = {"cuBLAS", "cuDNN",    "NCCL",     "cuFFT",
                                        "cuRAND", "cuSOLVER", "cuSPARSE", "NVSHMEM"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (strncasecmp(name, names[i], strlen(names[i])) == 0) return names[i];
    return NULL;
}

const char *vendor_library_name(const char *path) {
    return starts_with(basename(path), "lib") ? vendor_by_prefix(basename(path) + strlen("lib")) : NULL;
}

enum code_kind native_library_kind(const char *path, const struct boundary *boundary) {
    bool is_plumbing = !*path || is_cuda_library(path) ||
                       starts_with_any(basename(path), TEXTS("libc.so", "libc-", "ld-linux", "libpthread", "libstdc++",
                                                             "libgomp", "libffi", "_ctypes.", "libpython", "python",
                                                             "libc10", "libtorch", "libcaffe2"));
    return move_boundary(path, boundary,
                         is_plumbing                                       ? CODE_FRAMEWORK
                         : vendor_library_name(path) || is_installed(path) ? CODE_PACKAGE
                                                                           : CODE_USER);
}

enum code_kind native_frame_kind(const char *path, const char *function, const struct boundary *boundary) {
    return is_plumbing_function(function) ? move_boundary(path, boundary, CODE_FRAMEWORK)
                                          : native_library_kind(path, boundary);
}

enum code_kind native_source_kind(const char *file, const struct boundary *boundary) {
    bool is_header = starts_with(file, "/usr/include/") ||
                     contains_any(file, TEXTS("/cuda_runtime.h", "/include/crt/", "/thrust/", "/cub/", "/include/cuda/",
                                              "/include/c++/", "/include/ATen/", "/include/c10/", "/include/torch/"));
    return move_boundary(file, boundary, is_header ? CODE_FRAMEWORK : CODE_USER);
}

bool is_module_call(const char *in_torch, const char *function) {
    return strcmp(in_torch, "nn/modules/module.py") == 0 &&
           equals_any(function, TEXTS("_wrapped_call_impl", "_call_impl", "__call__"));
}
