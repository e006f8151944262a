#include "render/json/values.h"

#include "base/text.h"
#include "sites/frames.h"
#include "views/site_shapes.h"

json_t *text_value(const char *text) {
    if (!text) return json_null();
    char *valid = valid_utf8(text);
    json_t *value = json_string(valid);
    free(valid);
    return value;
}

json_t *number(uint64_t value) { return json_integer((json_int_t)MINIMUM(value, INT64_MAX)); }

json_t *number_or_null(bool is_known, uint64_t value) { return is_known ? number(value) : json_null(); }

json_t *numbers(const uint64_t *values, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) ADD(list, number(values[i]));
    return list;
}

json_t *pid_value(const struct process *process) { return number_or_null(!is_snapshot(process), process->header.pid); }

json_t *host_value(const struct process *process) {
    return text_value(is_snapshot(process) ? NULL : process->header.host);
}

static json_t *location_value(struct location at) {
    return json_pack("{so si so}", "file", text_value(at.file), "line", at.line, "function", text_value(at.function));
}

static json_t *frames_value(struct frames frames) {
    json_t *list = json_array();
    FOR_EACH (frame, frames.list) {
        json_t *value = location_value(frame->at);
        SET(value, "language", json_string(frame->library ? "native" : "python"));
        ADD(list, value);
    }
    free(frames.list.items);
    return list;
}

json_t *shape_value(const struct shape_record *shape) {
    return json_pack("{so so}", "shape", numbers(shape->sizes, shape->rank), "dtype",
                     text_value(dtype_name(shape->dtype)));
}

static json_t *shapes_value(const struct process *process, const struct site *site) {
    json_t *list = json_array();
    struct site_shapes shapes = find_site_shapes(process, site);
    for (const struct shape_range *range = shapes.items; range < shapes.items + shapes.count; range++) {
        json_t *value = shape_value(&range->most), *varies = json_array();
        for (size_t i = 0; i < range->most.rank; i++)
            if (range->least.sizes[i] != range->most.sizes[i]) ADD(varies, number(i));
        SET(value, "least", numbers(range->least.sizes, range->least.rank));
        SET(value, "varies", varies);
        ADD(list, value);
    }
    return list;
}

json_t *site_value(const struct process *process, uint32_t stack, uint64_t bytes, bool shows_stack) {
    const struct place *place = place_of(process, stack);
    json_t *value =
        location_value((struct location){place->site->path, place->site->at.function, place->site->at.line});
    SET(value, "bytes", number(bytes));
    SET(value, "library", text_value(place->site->owner));
    SET(value, "caller", place->site->caller.file ? location_value(place->site->caller) : json_null());
    SET(value, "module", text_value(place->module_class));
    SET(value, "module_path", text_value(place->module_path && *place->module_path ? place->module_path : NULL));
    SET(value, "shapes", shapes_value(process, place->site));
    SET(value, "operator", text_value(place->operation));
    SET(value, "node", text_value(place->node));
    SET(value, "label", text_value(place->label));
    SET(value, "compiled", json_boolean(place->is_compiled));
    if (!shows_stack) return value;
    SET(value, "stack", frames_value(merged_frames(&process->places, stack)));
    SET(value, "forward_stack", frames_value(forward_frames(&process->places, stack)));
    return value;
}

void print_json(FILE *file, json_t *root) {
    json_dumpf(root, file, JSON_ENSURE_ASCII);
    fputc('\n', file);
    json_decref(root);
}

json_t *named_numbers(const char *const *keys, const uint64_t *values, size_t count) {
    json_t *object = json_object();
    for (size_t i = 0; i < count; i++) SET(object, keys[i], number(values[i]));
    return object;
}
