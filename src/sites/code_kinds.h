/* Whose code a file is, by its path. */
#ifndef VRAMTRACE_SITES_CODE_KINDS_H
#define VRAMTRACE_SITES_CODE_KINDS_H

#include "sites/places.h"

enum code_kind {
    CODE_USER,
    CODE_PACKAGE,   /* installed, and may be where the model lives */
    CODE_FRAMEWORK, /* PyTorch, the standard library, CUDA and the system */
    CODE_GENERATED,
};

enum code_kind python_code_kind(const char *file, const struct boundary *);
enum code_kind native_library_kind(const char *path, const struct boundary *);
enum code_kind native_frame_kind(const char *path, const char *function, const struct boundary *);
enum code_kind native_source_kind(const char *file, const struct boundary *);

/* If the script is a command that pip installed beside the callee's package, the length of that package's path in
 * the callee's; or else zero. */
size_t launched_package(const char *script, const char *callee);

/* The rest of the path if it is inside PyTorch's package, such as "optim/adam.py"; or else "". */
const char *path_in_torch(const char *file);

/* Whether it is one of the frames through which PyTorch calls a module. */
bool is_module_call(const char *in_torch, const char *function);

bool is_cuda_library(const char *path);
const char *vendor_library_name(const char *path); /* "cuBLAS", or NULL */
const char *vendor_by_prefix(const char *name);    /* the same, from the name of a function */

#endif
