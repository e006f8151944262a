/* The report for programs. docs/json.md lists its keys. */
#ifndef VRAMTRACE_RENDER_JSON_H
#define VRAMTRACE_RENDER_JSON_H

#include "diagnose/report.h"

#include <stdio.h>

void render_json(FILE *, const struct report *, bool shows_stacks);

#endif
