/* Handles are numbers that are never reused, so a stale one is an error and every run sees the same ones. */
#include "sim/driver/driver.h"

static struct object *objects;

void *object_create(size_t size, enum kind kind, struct context *owner, void (*release)(void *it)) {
    static uintptr_t last_handle = 0x51000000;
    struct object *object = sim_allocate(size);
    last_handle += 16;
    *object = (struct object){.handle = (void *)last_handle, .kind = kind, .owner = owner, .release = release};
    HASH_ADD_PTR(objects, handle, object);
    return object;
}

static struct object *find_any(const void *handle) {
    struct object *object;
    HASH_FIND_PTR(objects, &handle, object);
    return object;
}

void *object_find(const void *handle, enum kind kind) {
    struct object *object = find_any(handle);
    return object && object->kind == kind ? object : NULL;
}

void object_destroy(void *it) {
    struct object *object = it;
    HASH_DEL(objects, object);
    if (object->release) object->release(object);
    free(object);
}

int object_destroy_handle(const void *handle, enum kind kind) {
    struct object *object = object_find(handle, kind);
    if (!object) return INVALID_HANDLE;
    object_destroy(object);
    return OK;
}

void objects_destroy_owned(const struct context *owner) {
    /* Destroying one object can destroy others, so go by handle. */
    void **handles = sim_allocate(HASH_COUNT(objects) * sizeof *handles);
    size_t count = 0;
    for (struct object *object = objects; object; object = object->hh.next)
        if (object->owner == owner) handles[count++] = object->handle;
    while (count) {
        struct object *object = find_any(handles[--count]);
        if (object) object_destroy(object);
    }
    free(handles);
}
