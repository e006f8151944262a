/* The report for programs. docs/json.md lists its keys. */
#ifndef VRAMTRACE_RENDER_JSON_JSON_H
#define VRAMTRACE_RENDER_JSON_JSON_H

#include "diagnose/report.h"

#include <jansson.h>
#include <stdio.h>

json_t *report_value(const struct report *, bool shows_stacks);
void render_json(FILE *, const struct report *, bool shows_stacks);

#endif
