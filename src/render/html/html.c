#include "render/html/html.h"

#include "base/text.h"

extern const char page_markup[], page_style[], page_script[];

/* The modules become one, so they need not import each other. */
static void put_script(FILE *file) {
    for (const char *line = page_script; *line;) {
        bool is_import = starts_with(line, "import ");
        const char *end = strchrnul(is_import ? strchrnul(line, ';') : line, '\n');
        if (!is_import) fprintf(file, "%.*s\n", (int)(end - line), line);
        line = end + (*end != '\0');
    }
}

/* With no "<" in it, no name can end the element or open a comment. */
static int put_data(const char *text, size_t size, void *file) {
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '<')
            fputs("\\u003c", file);
        else
            fputc(text[i], file);
    }
    return 0;
}

/* Returns what follows the marker. */
static const char *put_until(FILE *file, const char *markup, const char *marker) {
    const char *end = strstr(markup, marker) + strlen(marker);
    fwrite(markup, 1, (size_t)(end - markup), file);
    return end;
}

void render_html(FILE *file, const struct report *report, const struct chart_set *set) {
    const char *rest = put_until(file, page_markup, "<style>");
    fputs(page_style, file);
    rest = put_until(file, rest, "<script id=\"data\" type=\"application/json\">");
    json_t *data = page_data(report, set);
    json_dump_callback(data, put_data, file, JSON_COMPACT | JSON_ENSURE_ASCII);
    json_decref(data);
    rest = put_until(file, rest, "<script type=\"module\">");
    put_script(file);
    fputs(rest, file);
}

/* By what every release's page has in its head. */
bool is_our_page(const char *start, size_t size) {
    const char *style = size ? strstr(start, "<style>") : NULL,
               *title = style ? strstr(start, "<title>vramtrace</title>") : NULL;
    return starts_with(start, "<!doctype html>") && title && title < style;
}
