/* A report, rendered as JSON and parsed again. */
#ifndef VRAMTRACE_TESTS_UNIT_REPORT_JSON_H
#define VRAMTRACE_TESTS_UNIT_REPORT_JSON_H

#include "render/json/json.h"

#include <jansson.h>

static inline json_t *json_of(const struct report *report) {
    char *text;
    size_t size;
    FILE *file = open_memstream(&text, &size);
    render_json(file, report, true);
    fclose(file);
    json_t *root = json_loads(text, 0, NULL);
    free(text);
    return root;
}

#endif
