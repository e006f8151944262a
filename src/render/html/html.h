/* The report as one page that needs nothing else. Its sources are in page/. */
#ifndef VRAMTRACE_RENDER_HTML_HTML_H
#define VRAMTRACE_RENDER_HTML_HTML_H

#include "diagnose/report.h"
#include "render/json/values.h"
#include "views/chart_set.h"

#include <stdio.h>

void render_html(FILE *, const struct report *, const struct chart_set *);

/* Judges by the first bytes of a file, which must be followed by a zero. */
bool is_our_page(const char *start, size_t size);

/* What page/data.js reads. */
json_t *page_data(const struct report *, const struct chart_set *);

#endif
