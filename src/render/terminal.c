#include "render/terminal.h"

#include "base/memory.h"
#include "base/text.h"

#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

enum { LOG_WIDTH = 110, NARROWEST = 40, WIDEST = 120 };

struct terminal terminal_for(FILE *file, int fd) {
    struct winsize window = {0};
    bool is_terminal = isatty(fd) && ioctl(fd, TIOCGWINSZ, &window) == 0;
    const char *no_colour = getenv("NO_COLOR"), *kind = getenv("TERM"), *columns = getenv("COLUMNS");
    long width = columns && is_terminal ? strtol(columns, NULL, 10) : 0;
    if (width <= 0) width = window.ws_col ? window.ws_col : LOG_WIDTH;
    return (struct terminal){.file = file,
                             .width = (int)MINIMUM(MAXIMUM(width, NARROWEST), WIDEST),
                             .has_colour =
                                 is_terminal && !(no_colour && *no_colour) && kind && strcmp(kind, "dumb") != 0,
                             .has_blocks = locale_is_utf8()};
}

static int printed_width(const char *text, size_t length) {
    int width = 0;
    wchar_t character;
    for (int step; length && (step = mbtowc(&character, text, length)) > 0; text += step, length -= (size_t)step)
        width += MAXIMUM(wcwidth(character), 0);
    return width;
}

int text_width(const char *text) {
    char *safe = printable(text);
    int width = printed_width(safe, strlen(safe));
    free(safe);
    return width;
}

static void put_safe(struct terminal *terminal, enum style style, const char *text, size_t length) {
    static const char *const escapes[] = {"", "\033[1m", "\033[2m", "\033[1;31m", "\033[36m", "\033[7m"};
    bool is_styled = terminal->has_colour && style != PLAIN;
    if (terminal->draw)
        terminal->draw(terminal, style, text, length);
    else
        fprintf(terminal->file, "%s%.*s%s", is_styled ? escapes[style] : "", (int)length, text,
                is_styled ? "\033[0m" : "");
    terminal->column += printed_width(text, length);
}

void put(struct terminal *terminal, enum style style, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = format_text_list(format, arguments), *safe = printable(text);
    va_end(arguments);
    put_safe(terminal, style, safe, strlen(safe));
    free(text);
    free(safe);
}

/* A size and its unit count as one word. */
static size_t word_length(const char *text) {
    size_t length = strcspn(text, " ");
    bool has_unit = text[length] && text[length + 1] && starts_with(text + length + 2, "iB");
    return has_unit ? length + 1 + strcspn(text + length + 1, " ") : length;
}

void put_wrapped(struct terminal *terminal, enum style style, int indent, const char *text) {
    char *safe = printable(text);
    for (const char *line = safe; *line;) {
        size_t length = word_length(line);
        for (size_t longer; line[length]; length = longer) {
            longer = length + 1 + word_length(line + length + 1);
            if (terminal->column + printed_width(line, longer) > terminal->width) break;
        }
        put_safe(terminal, style, line, length);
        line += length + strspn(line + length, " ");
        if (!*line) break;
        end_line(terminal);
        put(terminal, PLAIN, "%*s", indent, "");
    }
    free(safe);
    end_line(terminal);
}

void pad_to(struct terminal *terminal, int column) {
    put(terminal, PLAIN, "%*s", MAXIMUM(column - terminal->column, 1), "");
}

void end_line(struct terminal *terminal) {
    if (!terminal->draw) fputc('\n', terminal->file);
    terminal->line++;
    terminal->column = 0;
}

static unsigned share(uint64_t value, uint64_t full, unsigned steps) {
    if (!value || !full) return 0;
    unsigned rounded = (unsigned)((double)MINIMUM(value, full) / (double)full * steps + 0.5);
    return MAXIMUM(rounded, 1);
}

void put_bar(struct terminal *terminal, uint64_t value, uint64_t full, int cells) {
    static const char *const partial[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    unsigned eighths = share(value, full, 8 * (unsigned)cells);
    for (unsigned i = 0; i < eighths / 8; i++) put(terminal, PLAIN, "%s", terminal->has_blocks ? "█" : "#");
    if (eighths % 8)
        put(terminal, PLAIN, "%s", terminal->has_blocks ? partial[eighths % 8] : eighths % 8 >= 4 ? "#" : "|");
}

void put_sparkline(struct terminal *terminal, const uint64_t *points, size_t count, uint64_t top, int cells) {
    static const char *const blocks[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const plain[] = {" ", "_", ".", ":", "-", "=", "+", "*", "#"};
    for (size_t cell = 0; cell < (size_t)cells; cell++) {
        uint64_t highest = points[count * cell / (size_t)cells];
        for (size_t i = count * cell / (size_t)cells; i < count * (cell + 1) / (size_t)cells; i++)
            RAISE(highest, points[i]);
        put(terminal, PLAIN, "%s", (terminal->has_blocks ? blocks : plain)[share(highest, top, 8)]);
    }
}

void put_shade(struct terminal *terminal, uint64_t used, uint64_t whole) {
    static const char *const blocks[] = {"·", "▒", "█"}, *const plain[] = {".", "+", "#"};
    put(terminal, PLAIN, "%s", (terminal->has_blocks ? blocks : plain)[!used ? 0 : used < whole ? 1 : 2]);
}
