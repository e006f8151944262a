/* The linker, which Numba passes its kernels through. Any image loads, so the one made here needs no code. */
#include <unistd.h>

#include "sim/driver/driver.h"

#define JIT_OPTIONS UNUSED unsigned count, UNUSED void *options, UNUSED void *values

CALL(cuLinkCreate_v2, JIT_OPTIONS, void **linker) {
    ENTER(NEEDS_CONTEXT);
    if (!linker) return INVALID_VALUE;
    *linker = ((struct object *)object_create(sizeof(struct object), LINKER, NULL, NULL))->handle;
    return OK;
}

CALL(cuLinkAddData_v2, void *linker, UNUSED int type, void *data, UNUSED size_t size, UNUSED const char *name,
     JIT_OPTIONS) {
    ENTER(NEEDS_INIT);
    if (!object_find(linker, LINKER)) return INVALID_HANDLE;
    return data ? OK : INVALID_VALUE;
}

CALL(cuLinkAddFile_v2, void *linker, UNUSED int type, const char *path, JIT_OPTIONS) {
    ENTER(NEEDS_INIT);
    if (!object_find(linker, LINKER)) return INVALID_HANDLE;
    if (!path) return INVALID_VALUE;
    return access(path, R_OK) == 0 ? OK : FILE_NOT_FOUND;
}

CALL(cuLinkComplete, void *linker, void **image, size_t *size) {
    static char empty_image[64];
    ENTER(NEEDS_INIT);
    if (!object_find(linker, LINKER)) return INVALID_HANDLE;
    if (!image) return INVALID_VALUE;
    *image = empty_image;
    if (size) *size = sizeof empty_image;
    return OK;
}

CALL(cuLinkDestroy, void *linker) {
    ENTER(NEEDS_INIT);
    return object_destroy_handle(linker, LINKER);
}
