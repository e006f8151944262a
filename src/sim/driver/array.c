/* Arrays. They take memory, and hold no values. */
#include "sim/driver/driver.h"

struct array {
    struct object object;
    size_t bytes; /* 0 if its memory comes from elsewhere */
    bool mappable;
    struct binding *bindings;
};

static size_t channel_bytes(int format) {
    switch (format) {
    case FORMAT_U8:
    case FORMAT_S8: return 1;
    case FORMAT_U16:
    case FORMAT_S16:
    case FORMAT_HALF: return 2;
    case FORMAT_U32:
    case FORMAT_S32:
    case FORMAT_FLOAT: return 4;
    default: return 0;
    }
}

static size_t size_of(const struct array_shape *shape, unsigned levels) {
    size_t element = channel_bytes(shape->format) * shape->channels, bytes = 0;
    bool has_layers = shape->flags & (ARRAY_LAYERED | ARRAY_CUBEMAP);
    size_t width = shape->width, height = larger(shape->height, 1), depth = larger(shape->depth, 1);
    for (unsigned level = 0; level < levels; level++) {
        size_t more = times(times(round_up(times(width, element), SMALLEST_BLOCK), height), depth);
        bytes += smaller(more, SIZE_MAX - bytes);
        if (width == 1 && height == 1 && (has_layers || depth == 1)) break;
        width = larger(width / 2, 1);
        height = larger(height / 2, 1);
        if (!has_layers) depth = larger(depth / 2, 1);
    }
    return round_up(bytes, sim_settings()->granularity);
}

static void release(void *it) {
    struct array *array = it;
    bindings_remove(&array->bindings, NULL);
    device_give_back(array->object.owner->device, array->bytes);
}

static int create(void **handle, enum kind kind, const struct array_shape *shape, unsigned levels, bool borrowed) {
    if (!handle || !shape || !shape->width || !channel_bytes(shape->format) ||
        (shape->channels != 1 && shape->channels != 2 && shape->channels != 4))
        return INVALID_VALUE;
    TRY(capture_check_unsafe());
    bool mappable = shape->flags & (ARRAY_SPARSE | ARRAY_DEFERRED);
    size_t bytes = borrowed || mappable ? 0 : size_of(shape, levels ? levels : 1);
    TRY(device_take(context_current()->device, bytes));
    struct array *array = object_create(sizeof *array, kind, context_current(), release);
    array->bytes = bytes;
    array->mappable = mappable;
    *handle = array->object.handle;
    return OK;
}

CALL(cuArrayCreate_v2, void **handle, const struct array_shape_2d *flat) {
    ENTER(NEEDS_CONTEXT);
    if (!flat) return INVALID_VALUE;
    return create(handle, ARRAY, &(struct array_shape){flat->width, flat->height, 0, flat->format, flat->channels, 0},
                  1, false);
}

CALL(cuArray3DCreate_v2, void **handle, const struct array_shape *shape) {
    ENTER(NEEDS_CONTEXT);
    return create(handle, ARRAY, shape, 1, false);
}

CALL(cuMipmappedArrayCreate, void **handle, const struct array_shape *shape, unsigned levels) {
    ENTER(NEEDS_CONTEXT);
    return create(handle, MIPMAP, shape, levels, false);
}

CALL(cuExternalMemoryGetMappedMipmappedArray, void **handle, void *external, const struct external_array *array) {
    ENTER(NEEDS_CONTEXT);
    if (!object_find(external, EXTERNAL)) return INVALID_HANDLE;
    return array ? create(handle, MIPMAP, &array->shape, array->levels, true) : INVALID_VALUE;
}

CALL(cuArrayDestroy, void *handle) {
    ENTER(NEEDS_CONTEXT);
    return object_destroy_handle(handle, ARRAY);
}

CALL(cuMipmappedArrayDestroy, void *handle) {
    ENTER(NEEDS_CONTEXT);
    return object_destroy_handle(handle, MIPMAP);
}

STREAM_CALL(cuMemMapArrayAsync, (const struct array_mapping *mappings, unsigned count, void *stream),
            (mappings, count, stream)) {
    ENTER(NEEDS_CONTEXT);
    struct stream *on;
    TRY(stream_submit(stream, &on));
    for (unsigned i = 0; i < count; i++) {
        const struct array_mapping *mapping = &mappings[i];
        struct array *array = object_find(mapping->array, mapping->resource_type ? MIPMAP : ARRAY);
        struct physical *memory = physical_find(mapping->memory);
        if (!array || !array->mappable) return INVALID_VALUE;
        if (mapping->operation == ARRAY_UNMAP)
            bindings_remove(&array->bindings, mapping->part);
        else if (mapping->operation == ARRAY_MAP && memory)
            bindings_add(&array->bindings, mapping->part, memory);
        else
            return INVALID_VALUE;
    }
    return OK;
}
