/* The model's small things as JSON values. */
#ifndef VRAMTRACE_RENDER_JSON_VALUES_H
#define VRAMTRACE_RENDER_JSON_VALUES_H

#include "passes/process.h"

#include <jansson.h>

#define SET json_object_set_new
#define ADD json_array_append_new

/* Takes the value over. */
void print_json(FILE *, json_t *);

/* null for NULL. */
json_t *text_value(const char *);
json_t *number(uint64_t);
json_t *number_or_null(bool is_known, uint64_t);
json_t *numbers(const uint64_t *, size_t count);

/* Null for a snapshot. */
json_t *pid_value(const struct process *);
json_t *host_value(const struct process *);

/* {shape, dtype} */
json_t *shape_value(const struct shape_record *);
json_t *modules_value(const struct card_state *);

/* The site of a stack, with what else is known of that stack. */
json_t *site_value(const struct process *, uint32_t stack, uint64_t bytes, bool shows_stack);

json_t *device_value(const struct process *, const struct device *, bool shows_stacks);
json_t *named_numbers(const char *const *keys, const uint64_t *values, size_t count);

#endif
