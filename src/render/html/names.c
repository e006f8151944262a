#include "render/html/names.h"

#include "base/text.h"
#include "sites/frames.h"

#include <inttypes.h>

enum { NAME_BUDGET = 1500000, BYTES_PER_NUMBER = 6, LONGEST_FUNCTION = 160 };

struct page_names begin_names(void) {
    return (struct page_names){json_pack("[s]", ""), json_pack("[iii]", 0, 0, 0), json_pack("[ii]", 0, 0),
                               json_object(), 0};
}

static size_t intern_text(struct page_names *names, const char *text) {
    if (!text || !*text) return 0;
    char *key = format_text("text %s", text);
    size_t index = (size_t)json_integer_value(json_object_get(names->numbers, key));
    if (!index) {
        index = json_array_size(names->texts);
        json_object_set_new_nocheck(names->numbers, key, number(index));
        ADD(names->texts, text_value(text));
        names->bytes += strlen(key);
    }
    free(key);
    return index;
}

static size_t intern_numbers(struct page_names *names, json_t *list, const size_t *values, size_t count) {
    char key[80];
    snprintf(key, sizeof key, "%zu %zu %zu %zu", count, values[0], values[1], values[count - 1]);
    size_t index = (size_t)json_integer_value(json_object_get(names->numbers, key));
    if (index) return index;
    index = json_array_size(list) / count;
    SET(names->numbers, key, number(index));
    for (size_t i = 0; i < count; i++) ADD(list, number(values[i]));
    names->bytes += count * BYTES_PER_NUMBER;
    return index;
}

static size_t intern_frame(struct page_names *names, const struct frame *frame) {
    const char *name = frame->at.function;
    char *function = format_text("%.*s%s", LONGEST_FUNCTION, name, strlen(name) > LONGEST_FUNCTION ? "..." : "");
    char *location = frame->at.line || !frame->library ? format_text("%s:%d", frame->at.file, frame->at.line)
                     : *name                           ? format_text("%s", basename(frame->library))
                             : format_text("%s+0x%" PRIx64, basename(frame->library), frame->address);
    size_t values[] = {intern_text(names, function), intern_text(names, location), frame->is_framework};
    free(function);
    free(location);
    return intern_numbers(names, names->frames, values, 3);
}

static size_t intern_call(struct page_names *names, size_t caller, const struct frame *frame) {
    return intern_numbers(names, names->calls, (size_t[]){caller, intern_frame(names, frame)}, 2);
}

static size_t intern_calls(struct page_names *names, size_t call, struct frames frames) {
    for (size_t i = frames.list.count; i--;) call = intern_call(names, call, &frames.list.items[i]);
    free(frames.list.items);
    return call;
}

json_t *text_number(struct page_names *names, const char *text) { return number(intern_text(names, text)); }

json_t *call_number(struct page_names *names, const struct process *process, uint32_t stack) {
    if (names->bytes > NAME_BUDGET) return number(0);
    size_t call = intern_calls(names, 0, forward_frames(&process->places, stack));
    if (call) {
        size_t values[] = {intern_text(names, "later, in its backward pass"), 0, false};
        call =
            intern_numbers(names, names->calls, (size_t[]){call, intern_numbers(names, names->frames, values, 3)}, 2);
    }
    return number(intern_calls(names, call, merged_frames(&process->places, stack)));
}

void finish_names(struct page_names *names, json_t *object) {
    SET(object, "texts", names->texts);
    SET(object, "frames", names->frames);
    SET(object, "calls", names->calls);
    json_decref(names->numbers);
}
